// A receiver in Go. Run it with: WEBHOOK_SECRET=whsec_… PORT=9000 go run .
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/jobhook/jobhook/signing"
)

func main() {
	server := &http.Server{
		Addr:        "127.0.0.1:" + os.Getenv("PORT"),
		Handler:     signing.Middleware(http.HandlerFunc(receive), os.Getenv("WEBHOOK_SECRET")),
		ReadTimeout: 15 * time.Second,
	}
	log.Fatal(server.ListenAndServe())
}

// receive sees only the requests that were verified.
func receive(w http.ResponseWriter, r *http.Request) {
	var event struct {
		DeliveryID string `json:"delivery_id"`
		JobID      string `json:"job_id"`
		Type       string `json:"event_type"`
	}
	if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// Store the event here, unless you have seen its delivery id before.
	fmt.Println("received", event.DeliveryID, event.Type, event.JobID)
	w.WriteHeader(http.StatusNoContent)
}
