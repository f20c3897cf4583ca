package registry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/jobhook/jobhook"
	"github.com/jobhook/jobhook/egress"
	"github.com/jobhook/jobhook/registry"
)

// exampleStore opens a store on an embedded Redis. A real program connects to
// its own, and parses the workers' JOBHOOK_SECRET_KEY.
func exampleStore(ctx context.Context) (store *registry.Store, stop func()) {
	server, err := miniredis.Run()
	if err != nil {
		log.Fatal(err)
	}
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	keys, err := registry.ParseKeys(registry.GenerateKey())
	if err != nil {
		log.Fatal(err)
	}
	if store, err = registry.Open(ctx, client, keys, egress.Policy{}); err != nil {
		log.Fatal(err)
	}
	return store, func() {
		client.Close()
		server.Close()
	}
}

func ExampleStore_Register() {
	ctx := context.Background()
	store, stop := exampleStore(ctx)
	defer stop()

	r, err := store.Register(ctx, "acme", registry.Registration{
		ID:     "billing",
		URL:    "https://hooks.example.com/jobs",
		Events: []jobhook.EventType{jobhook.Completed, jobhook.Failed},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	// Give string(r.Secret) to the tenant now. Printed by mistake, it is hidden.
	fmt.Println(r.ID, r.Secret, r.SubscribesTo(jobhook.Progress))

	_, err = store.Get(ctx, "another-tenant", "billing")
	fmt.Println(errors.Is(err, registry.ErrNotFound))
	// Output:
	// billing (hidden) false
	// true
}

func ExampleStore_Unregister() {
	ctx := context.Background()
	store, stop := exampleStore(ctx)
	defer stop()
	_, _ = store.Register(ctx, "acme", registry.Registration{ID: "billing", URL: "https://hooks.example.com/jobs"})

	r, err := store.Unregister(ctx, "acme", "billing")
	fmt.Println(r.Active, err)

	// The record is kept, so it can be activated again.
	r, err = store.Update(ctx, "acme", "billing", func(r *registry.Registration) error {
		r.Active = true
		return nil
	})
	fmt.Println(r.Active, err)
	// Output:
	// false <nil>
	// true <nil>
}

func ExampleStore_Rotate() {
	ctx := context.Background()
	store, stop := exampleStore(ctx)
	defer stop()
	_, _ = store.Register(ctx, "acme", registry.Registration{ID: "billing", URL: "https://hooks.example.com/jobs"})

	r, err := store.Rotate(ctx, "acme", "billing", "", registry.DefaultOverlap)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("secrets in force now:", len(r.Secrets(time.Now())))
	fmt.Println("and in a day:", len(r.Secrets(time.Now().Add(24*time.Hour))))
	// Output:
	// secrets in force now: 2
	// and in a day: 1
}
