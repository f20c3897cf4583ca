package health_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobhook/jobhook"
	"github.com/jobhook/jobhook/internal/health"
	"github.com/jobhook/jobhook/internal/keyspace"
	"github.com/jobhook/jobhook/internal/testkit"
)

var (
	noon = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
	hook = health.Endpoint{Tenant: "a", RegistrationID: "b:{é}"}
)

// open returns a store in which the tenants have registrations.
func open(t *testing.T, redis *testkit.Redis, tenants ...jobhook.Tenant) *health.Store {
	t.Helper()
	space := testkit.Must(keyspace.Open(t.Context(), redis.Client))
	for _, tenant := range tenants {
		testkit.Check(t, redis.Client.HSet(t.Context(), space.RulesKey(tenant), "version", 1).Err())
	}
	return health.New(space)
}

func TestEachChangeIsToldToOneWorker(t *testing.T) {
	for _, redis := range []*testkit.Redis{testkit.EmbeddedRedis(t), testkit.AnyRedis(t)} {
		s := open(t, redis, "a")
		workers := []*health.Recorder{s.NewRecorder(), s.NewRecorder()}
		minute := func(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }
		for i, step := range []struct {
			attempts string
			want     []health.Report
		}{
			{"ok", nil},
			{"retry", []health.Report{{Endpoint: hook, Began: true, FailingSince: minute(1), LastError: "retry"}}},
			{"retry dead dead", []health.Report{{Endpoint: hook, FailingSince: minute(1), DeadLetters: 2, LastError: "dead"}}},
			{"", nil},
			{"dead", []health.Report{{Endpoint: hook, FailingSince: minute(1), DeadLetters: 3, LastError: "dead"}}},
			{"ok", []health.Report{{Endpoint: hook, Recovered: true}}},
			{"ok dead", nil}, // flaky is not failing
			{"dead", []health.Report{{Endpoint: hook, Began: true, FailingSince: minute(7), DeadLetters: 1, LastError: "dead"}}},
		} {
			for attempt := range strings.FieldsSeq(step.attempts) {
				workers[i%2].Record(hook, strings.TrimPrefix(attempt, "ok"), attempt == "dead")
			}
			if got := testkit.Must(workers[i%2].Flush(t.Context(), minute(i))); !slices.Equal(got, step.want) {
				t.Errorf("step %d: got %+v, want %+v", i, got, step.want)
			}
		}
		got := testkit.Must(s.Statuses(t.Context(), noon, hook))[0]
		got.Hours = got.Hours[23:]
		want := health.Status{
			LastSuccess: minute(6), FailingSince: minute(7), LastError: "dead", DeadLetters: 1,
			Hours: []health.Hour{{Start: noon, Successes: 3, Failures: 7}},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAFlushThatFailsKeepsItsCounts(t *testing.T) {
	s := open(t, testkit.AnyRedis(t), "a")
	r := s.NewRecorder()
	r.Record(hook, "first", true)
	ended, end := context.WithCancel(t.Context())
	end()
	if _, err := r.Flush(ended, noon); err == nil {
		t.Fatal("the flush did not fail")
	}
	r.Record(hook, "second", true)
	if got := testkit.Must(r.Flush(t.Context(), noon)); len(got) != 1 || got[0].DeadLetters != 2 || got[0].LastError != "second" {
		t.Errorf("got %+v", got)
	}
}

func TestManyEndpointsOnACluster(t *testing.T) {
	cluster, _ := testkit.Cluster(t)
	var tenants []jobhook.Tenant
	for i := range 12 {
		tenants = append(tenants, jobhook.Tenant(fmt.Sprint(i)))
	}
	s := open(t, cluster, tenants...)
	r := s.NewRecorder()
	for i := range 1500 {
		r.Record(health.Endpoint{Tenant: tenants[i%12], RegistrationID: fmt.Sprint(i)}, fmt.Sprint(i), false)
	}
	reports := testkit.Must(r.Flush(t.Context(), noon))
	mixedUp := slices.ContainsFunc(reports, func(r health.Report) bool { return !r.Began || r.LastError != r.RegistrationID })
	if failing := testkit.Must(s.Failing(t.Context())); len(reports) != 1500 || len(failing) != 1500 || mixedUp {
		t.Errorf("%d reports and %d failing; mixed up: %v", len(reports), len(failing), mixedUp)
	}
}
