package cli

import (
	"os"
	"testing"

	"github.com/alecthomas/kong"
)

func TestInvalidUTF8IsRefusedWithItsFlag(t *testing.T) {
	var grammar struct {
		Tenant string
		ID     string `arg:"" optional:""`
	}
	for want, cases := range map[string][][]string{
		"--tenant: invalid UTF-8":    {{"--tenant", "\xff"}, {"--tenant=\xff"}, {"id", "--tenant", "a=\xff"}},
		"an argument: invalid UTF-8": {{"\xff"}, {"--tenant", "acme", "\xff"}, {"--tenant=acme", "\xff"}},
	} {
		for _, args := range cases {
			if _, err := parse(kong.Must(&grammar), args); err == nil || err.Error() != want {
				t.Errorf("%q gave %v, want %s", args, err, want)
			}
		}
	}
}

func TestSettingsFromAnEnvFileAreTidied(t *testing.T) {
	t.Setenv("JOBHOOK_A", " 1\r")
	t.Setenv("JOBHOOK_B", "\r")
	t.Setenv("OTHER", " 1\r")
	tidyEnvironment()
	if _, set := os.LookupEnv("JOBHOOK_B"); set || os.Getenv("JOBHOOK_A") != "1" || os.Getenv("OTHER") != " 1\r" {
		t.Errorf("JOBHOOK_A is %q, OTHER is %q, and JOBHOOK_B is set: %t", os.Getenv("JOBHOOK_A"), os.Getenv("OTHER"), set)
	}
}
