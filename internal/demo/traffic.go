package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/jobhook/jobhook"
	"github.com/jobhook/jobhook/internal/access"
	"github.com/jobhook/jobhook/registry"
)

// shop is the tenant of the sample traffic, apart from the one of the scenes.
const shop jobhook.Tenant = "globex"

// Links are the ways into a demo that stays up.
type Links struct {
	Portal      string `json:"portal"`
	Queues      string `json:"queues"`
	OpenAPI     string `json:"openapi"`
	OperatorKey string `json:"operator_key"`
}

// Open registers the endpoints of the sample traffic, and returns the ways in.
func (d *Demo) Open(ctx context.Context) (Links, error) {
	failing := func(one int, status int, text string) answer {
		return func(n int) (int, string) {
			if n%one == 0 {
				return status, text
			}
			return http.StatusOK, "thanks"
		}
	}
	ends := []jobhook.EventType{jobhook.Completed, jobhook.Failed}
	for _, e := range []struct {
		registry.Registration
		answer answer
	}{
		{
			registry.Registration{ID: "dashboard", Description: "Live job dashboard", Order: registry.OrderByJob, LatestProgress: true},
			failing(12, http.StatusServiceUnavailable, "deploying, back in a moment"),
		},
		{
			registry.Registration{ID: "billing", Description: "Billing service", Events: ends, StandardWebhooks: true},
			failing(6, http.StatusUnprocessableEntity, `{"error":"no invoice for this job"}`),
		},
		{
			registry.Registration{ID: "legacy-crm", Description: "Old CRM bridge", Events: ends},
			failing(1, http.StatusBadGateway, "upstream is unreachable"),
		},
	} {
		e.URL = d.receiver.server.URL + "/" + e.ID
		r, err := d.ops.Registry.Register(ctx, shop, e.Registration)
		if err != nil {
			return Links{}, err
		}
		d.receiver.serve(r.ID, r.Secret, e.answer)
	}

	link, err := d.ops.PortalLink(ctx, d.public, access.Visit{Tenant: shop}, access.MaxLinkLife)
	if err != nil {
		return Links{}, err
	}
	_, key, err := d.ops.Access.CreateKey(ctx, access.Key{Name: "demo", Role: access.Operator})
	return Links{link.URL, d.public.String() + "/queues/", d.public.String() + "/openapi.json", key}, err
}

// Traffic runs one sample job after another until ctx ends.
func (d *Demo) Traffic(ctx context.Context) error {
	const step = 500 * time.Millisecond
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	for n := 0; ; n++ {
		job, stage := fmt.Sprintf("render-%d", 1001+n/4), n%4
		event := jobhook.JobEvent{Tenant: shop, JobID: job, EventID: fmt.Sprintf("%s-%d", job, stage)}
		switch {
		case stage < 3:
			event.Type, event.Data = jobhook.Progress, fmt.Appendf(nil, `{"percent":%d}`, 25*(stage+1))
		case rand.N(6) == 0:
			event.Type, event.Data = jobhook.Failed, []byte(`{"error":"a font is missing"}`)
		default:
			event.Type, event.Data = jobhook.Completed, fmt.Appendf(nil, `{"pages":%d}`, 1+rand.N(40))
		}
		if _, err := d.ops.Events.Enqueue(context.WithoutCancel(ctx), event); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			d.redis.FastForward(step) // the embedded Redis expires nothing by itself
		}
	}
}
