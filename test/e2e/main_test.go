// Package e2e tests the built programs as their users run them. Most tests are
// the scripts in testdata; see script_test.go for their commands.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jobhook/jobhook/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// newEnv returns the settings of an installation on a Redis of its own.
func newEnv(t *testing.T) testkit.Env {
	t.Helper()
	return testkit.NewEnv(t, testkit.AnyRedis(t).URL)
}

// register adds an endpoint of tenant acme, and returns its secret.
func register(t *testing.T, env testkit.Env, url string, flags ...string) string {
	t.Helper()
	args := append([]string{"register", "--tenant", "acme", "--url", url}, flags...)
	return testkit.RunJSON[struct{ Secret string }](t, env, "hookctl", args...).Secret
}

// dispatch publishes an event of tenant acme, and returns how many endpoints took it.
func dispatch(t *testing.T, env testkit.Env, job string) int {
	t.Helper()
	args := []string{"--tenant", "acme", "--job", job, "--type", "completed", "--id", job, "--wait", "--timeout", testkit.Patience.String()}
	return testkit.RunJSON[struct{ Delivered int }](t, env, "enqueue", args...).Delivered
}

// eventLine returns the nth event of tenant acme, as a line of JSON Lines.
func eventLine(n int) string {
	return fmt.Sprintf(`{"tenant_id":"acme","job_id":%d,"event_type":"completed","event_id":"e%[1]d"}`+"\n", n)
}

// eventLines returns that many events, of one job each.
func eventLines(count int) string {
	var lines strings.Builder
	for n := range count {
		lines.WriteString(eventLine(n))
	}
	return lines.String()
}

// writeFile writes text to path, and returns that.
func writeFile(tb testing.TB, path, text string) string {
	tb.Helper()
	testkit.Check(tb, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// wantFailure runs cmd, which must exit with 1 and say each of phrases. It returns
// all that it printed.
func wantFailure(t *testing.T, cmd *exec.Cmd, phrases ...string) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		t.Errorf("%s ended with %v, want exit status 1:\n%s", cmd, err, output)
	}
	wantPhrases(t, string(output), phrases...)
	return string(output)
}

func wantPhrases(t *testing.T, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, output)
		}
	}
}

// await waits until the process has printed phrase.
func await(t *testing.T, p *testkit.Process, phrase string) {
	t.Helper()
	testkit.Eventually(t, phrase, func() bool { return p.Exited() || strings.Contains(p.Output(), phrase) })
	if !strings.Contains(p.Output(), phrase) {
		t.Fatalf("the program ended without printing %q:\n%s", phrase, p.Output())
	}
}
