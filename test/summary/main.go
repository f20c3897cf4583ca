// Summary reads the output of go test -json, and prints what a person needs: a
// line for each package, the output of what failed, and each skipped test with
// its reason. It fails if a test failed or none ran, and in CI if one was skipped.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A name is that of a test, or without Test, of a package.
type name struct{ Package, Test string }

type event struct {
	name
	Action, Output string
}

func main() {
	ok, err := summarize(os.Stdin, os.Stdout, os.Getenv("CI") != "")
	if err != nil {
		fmt.Fprintln(os.Stderr, "summary:", err)
	}
	if !ok {
		os.Exit(1)
	}
}

func summarize(in io.Reader, out io.Writer, strict bool) (bool, error) {
	s := summary{out: out, running: map[name][]string{}, skipped: map[string][]string{}}
	for dec := json.NewDecoder(in); ; {
		var e event
		if err := dec.Decode(&e); errors.Is(err, io.EOF) {
			return s.finish(strict), nil
		} else if err != nil {
			return false, err
		}
		s.add(e)
	}
}

type summary struct {
	out                  io.Writer
	running              map[name][]string   // output so far
	skipped              map[string][]string // tests, by reason
	passes, fails, skips int
}

func (s *summary) add(e event) {
	switch e.Action {
	case "build-output":
		fmt.Fprint(s.out, e.Output)
	case "start", "run", "output":
		s.running[e.name] = append(s.running[e.name], e.Output)
	case "pass", "fail", "skip":
		if e.Test == "" {
			s.endPackage(e)
		} else {
			s.endTest(e)
		}
		delete(s.running, e.name)
	}
}

func (s *summary) endTest(e event) {
	output := strings.Join(s.running[e.name], "")
	switch e.Action {
	case "pass":
		s.passes++
	case "fail":
		s.fails++
		fmt.Fprint(s.out, output)
	default:
		s.skips++
		reason := "no reason given"
		if logged := logLine.FindStringSubmatch(output); logged != nil {
			reason = logged[1]
		}
		s.skipped[reason] = append(s.skipped[reason], e.Test)
	}
}

// logLine matches the first thing that a test logged.
var logLine = regexp.MustCompile(`\.go:\d+: (.*)`)

func (s *summary) endPackage(e event) {
	lines := s.running[e.name]
	for test, output := range s.running {
		if test.Package == e.Package && test.Test != "" { // a panic or time-out left it unfinished
			if e.Action == "fail" {
				fmt.Fprint(s.out, strings.Join(output, ""))
			}
			delete(s.running, test)
		}
	}
	switch e.Action {
	case "pass":
		fmt.Fprint(s.out, lines[len(lines)-1])
	case "fail":
		fmt.Fprint(s.out, strings.Join(lines, ""))
		s.fails = max(s.fails, 1) // though no one test may have
	}
}

// finish prints the totals, and reports whether the run was a success.
func (s *summary) finish(strict bool) bool {
	for _, reason := range slices.Sorted(maps.Keys(s.skipped)) {
		fmt.Fprintf(s.out, "\nSkipped: %s\n  %s\n", reason, strings.Join(s.skipped[reason], "\n  "))
	}
	fmt.Fprintf(s.out, "\n%d passed, %d failed, %d skipped\n", s.passes, s.fails, s.skips)
	switch {
	case len(s.running) > 0:
		fmt.Fprintln(s.out, "go test was cut short.")
	case strict && s.skips > 0:
		fmt.Fprintln(s.out, "CI must skip nothing.")
	default:
		return s.passes > 0 && s.fails == 0
	}
	return false
}
