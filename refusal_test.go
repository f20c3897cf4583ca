package jobhook_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/jobhook/jobhook"
)

// wantRefusal checks that err is a FieldError whose message starts with want.
func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*jobhook.FieldError](err); !ok || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want a FieldError that starts with %q", err, want)
	}
}
