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
	"slices"
	"strings"
)

type event struct {
	Action, Package, Test, Output string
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
	output := map[[2]string][]string{} // of running tests, by package and name
	skipped := map[string][]string{}   // by reason
	counts := map[string]int{}
	for dec := json.NewDecoder(in); ; {
		var e event
		if err := dec.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return false, err
		}
		name := [2]string{e.Package, e.Test}
		lines := output[name]
		switch {
		case e.Action == "output":
			output[name] = append(lines, e.Output)
			continue
		case e.Action == "build-output":
			fmt.Fprint(out, e.Output)
		case e.Action == "fail":
			for other, unfinished := range output {
				if other == name || e.Test == "" && other[0] == e.Package { // a panic or time-out leaves tests unfinished
					fmt.Fprint(out, strings.Join(unfinished, ""))
				}
			}
		case e.Action == "pass" && e.Test == "":
			fmt.Fprint(out, lines[len(lines)-1])
		case e.Action == "skip" && e.Test != "":
			_, reason, _ := strings.Cut(strings.TrimSpace(lines[max(len(lines)-2, 0)]), ": ")
			skipped[reason] = append(skipped[reason], e.Test)
		}
		if e.Action == "pass" || e.Action == "fail" || e.Action == "skip" {
			delete(output, name)
			if e.Test != "" || e.Action == "fail" {
				counts[e.Action]++
			}
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		fmt.Fprintf(out, "\nSkipped, as it %s:\n  %s\n", reason, strings.Join(skipped[reason], "\n  "))
	}
	fmt.Fprintf(out, "\n%d passed, %d failed, %d skipped\n", counts["pass"], counts["fail"], counts["skip"])
	return counts["pass"] > 0 && counts["fail"] == 0 && (counts["skip"] == 0 || !strict), nil
}
