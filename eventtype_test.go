package jobhook_test

import (
	"testing"

	"github.com/jobhook/jobhook"
)

func TestParseEventType(t *testing.T) {
	for name, want := range map[string]jobhook.EventType{
		"progress": jobhook.Progress, "COMPLETED": jobhook.Completed, "Failed": jobhook.Failed, "canCelled": jobhook.Cancelled,
	} {
		if got, err := jobhook.ParseEventType(name); got != want || err != nil {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
	for name, want := range map[string]string{"": "is required: one of", "canceled": `"canceled" is not one of`} {
		_, err := jobhook.ParseEventType(name)
		wantRefusal(t, err, "event_type: "+want+" progress, completed, failed or cancelled")
	}
}
