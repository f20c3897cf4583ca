package jobhook_test

import (
	"errors"
	"flag"
	"log"
	"strings"
	"testing"

	"github.com/jobhook/jobhook"
)

func TestMain(m *testing.M) {
	// Property tests draw the same cases on every run, unless -rapid.seed says otherwise.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// wantRefusal checks that err is a FieldError whose message starts with want.
func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*jobhook.FieldError](err); !ok || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want a FieldError that starts with %q", err, want)
	}
}
