package registry_test

import (
	"encoding/json"
	"testing"

	"github.com/jobhook/jobhook/registry"
)

func TestRate(t *testing.T) {
	for text, want := range map[string]registry.Rate{
		`10`: 10, `"10/s"`: 10, `"10\/s"`: 10, `" 10 /S "`: 10, `"100000"`: 100_000, `"Off"`: 0, `""`: 0, `0`: 0, `null`: 7,
	} {
		got := registry.Rate(7)
		if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"10/m": `"10/m" is not a whole number of requests per second`, "0.5/s": `"0.5/s" is not`, "-1": "-1 is outside", "100001": "100001 is outside",
	} {
		wantRefusal(t, errOf(registry.ParseRate(text)), "rate: "+want)
	}
}

func TestOrder(t *testing.T) {
	for text, want := range map[string]registry.Order{"Job\n": registry.OrderByJob, "off": registry.Unordered, "none": registry.Unordered, "": registry.Unordered} {
		if got, err := registry.ParseOrder(text); err != nil || got != want {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	wantRefusal(t, errOf(registry.ParseOrder("fifo")), `order: "fifo" is not job or off`)
}
