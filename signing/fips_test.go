package signing_test

import (
	"crypto/fips140"
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/jobhook/jobhook/signing"
)

func TestShortKeysAreErrorsUnderFIPS(t *testing.T) {
	if !fips140.Enforced() {
		// The mode is fixed when a process starts.
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "GODEBUG=fips140=only")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}

	if _, err := signing.StandardKey("whsec_c2hvcnQta2V5"); err == nil {
		t.Error("StandardKey returned a key on which SignStandard would panic")
	}
	header, now := signedHeader(secret, signedAt, nil), time.Unix(signedAt, 0)
	if err := signing.Verify(header, nil, now, "short"); !errors.Is(err, signing.ErrNoSecret) {
		t.Errorf("Verify with a short secret = %v, want %v", err, signing.ErrNoSecret)
	}
	if err := signing.Verify(header, nil, now, "short", secret); err != nil {
		t.Errorf("Verify with a short secret and the right one = %v", err)
	}
}
