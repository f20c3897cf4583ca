package egress

import (
	"flag"
	"log"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// Property tests draw the same cases on every run, unless -rapid.seed says otherwise.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m)
}
