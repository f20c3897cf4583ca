package delivery_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"time"

	"github.com/jobhook/jobhook"
	"github.com/jobhook/jobhook/delivery"
	"github.com/jobhook/jobhook/egress"
	"github.com/jobhook/jobhook/registry"
	"github.com/jobhook/jobhook/signing"
)

func ExamplePayload() {
	event, err := jobhook.ParseEvent([]byte(`{
		"tenant_id": "acme", "job_id": "job-42", "event_type": "completed", "event_id": "job-42-done",
		"data": {"pages": 3}, "timestamp": "2026-03-04T05:06:07Z"
	}`))
	if err != nil {
		log.Fatal(err)
	}
	p := delivery.NewPayload(event, "0f1e2d3c4b5a69788796a5b4c3d2e1f0")
	fmt.Println(string(p.JSON()))
	fmt.Println(p.SignedTimestamp())
	// Output:
	// {"delivery_id":"0f1e2d3c4b5a69788796a5b4c3d2e1f0","job_id":"job-42","event_type":"completed","data":{"pages":3},"timestamp":"2026-03-04T05:06:07.000+00:00","tenant_id":"acme"}
	// 1772600767
}

func ExampleSender_Deliver() {
	// A receiver that checks signatures, and is busy at first.
	secret, statuses := registry.NewSecret(), make(chan int, 2)
	statuses <- http.StatusServiceUnavailable
	statuses <- http.StatusNoContent
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(<-statuses) })
	receiver := httptest.NewTLSServer(signing.Middleware(handler, string(secret)))
	defer receiver.Close()

	// It is on this machine, which the gate refuses unless it is told otherwise.
	gate := egress.New(egress.Config{Policy: egress.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}})
	sender, err := delivery.NewSender(delivery.Config{Gate: gate, Client: receiver.Client()})
	if err != nil {
		fmt.Println(err)
		return
	}

	r := registry.Registration{ID: "billing", Tenant: "acme", URL: receiver.URL, Secret: secret, Active: true}
	event := jobhook.JobEvent{Tenant: "acme", JobID: "job-42", Type: jobhook.Completed, Timestamp: time.Now(), EventID: "job-42-done"}
	p := delivery.NewPayload(event, delivery.NewID(event.EventID, r.Tenant, r.ID))

	first := sender.Deliver(context.Background(), r, p, 1)
	fmt.Println(first.Error+":", first.Verdict, "in", first.Wait)
	fmt.Println(sender.Deliver(context.Background(), r, p, 2).Verdict)
	// Output:
	// HTTP 503 Service Unavailable: retry in 1s
	// delivered
}

func ExampleSender_DeadLetters() {
	sender, err := delivery.NewSender(delivery.Config{})
	if err != nil {
		log.Fatal(err)
	}
	r := registry.Registration{ID: "billing", Tenant: "acme", Active: true}
	sender.Deliver(context.Background(), r.Deactivate(), delivery.Payload{Tenant: "acme", JobID: "job-42"}, 1)

	for _, letter := range sender.DeadLetters() {
		fmt.Println(letter.JobID, letter.LastError)
	}
	sender.ClearDeadLetters()
	fmt.Println(len(sender.DeadLetters()))
	// Output:
	// job-42 not sent: the registration was deactivated
	// 0
}
