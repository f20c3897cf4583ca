package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// sample is a package's tests, of which each case runs some. The summary is thus
// tested on what this Go toolchain really prints.
const sample = `package sample

import "testing"

func TestPass(t *testing.T) { t.Log("chatter") }
func TestFail(t *testing.T) { t.Error("wrong answer") }
func TestPanic(t *testing.T) {
	go func() { panic("boom") }()
	select {}
}
func TestSkip(t *testing.T) {
	t.Cleanup(func() { t.Log("chatter") })
	t.Skip("needs redis-server on PATH")
}
func TestSkipQuietly(t *testing.T) { t.SkipNow() }
`

func TestSummarize(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod": "module sample\n", "sample_test.go": sample, "broken_test.go": "//go:build broken\n\npackage sample\n\nvar _ = nowhere\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct {
		flag       string
		strict, ok bool
		want       []string
	}{
		{"-run=Pass", true, true, []string{"ok  \tsample", "1 passed, 0 failed, 0 skipped"}},
		{"-run=Pass|Fail", false, false, []string{"wrong answer", "1 passed, 1 failed"}},
		{"-run=Pass|Panic", false, false, []string{"panic: boom", "1 passed, 1 failed"}},
		{"-run=Pass|Skip", false, true, []string{"Skipped: needs redis-server on PATH\n  TestSkip\n", "Skipped: no reason given\n  TestSkipQuietly\n", "2 skipped"}},
		{"-run=Pass|Skip", true, false, []string{"CI must skip nothing"}},
		{"-run=Nothing", false, false, []string{"0 passed"}},
		{"-tags=broken", false, false, []string{"undefined: nowhere", "1 failed"}},
	} {
		cmd := exec.Command("go", "test", "-json", "-vet=off", test.flag)
		cmd.Dir = dir
		events, _ := cmd.Output() // most of these fail on purpose
		var out strings.Builder
		ok, err := summarize(bytes.NewReader(events), &out, test.strict)
		if err != nil || ok != test.ok || strings.Contains(out.String(), "chatter") {
			t.Errorf("%s gave %t, %v; want %t and no chatter in:\n%s", test.flag, ok, err, test.ok, &out)
		}
		for _, want := range test.want {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%s: %q is missing from:\n%s", test.flag, want, &out)
			}
		}
	}
}

func TestInputThatIsCutShortFails(t *testing.T) {
	const passed = `{"Action":"start","Package":"p"}{"Action":"pass","Package":"p","Test":"TestA"}`
	for _, input := range []string{"", passed, passed + `{"Action":"pa`} {
		if ok, _ := summarize(strings.NewReader(input), &strings.Builder{}, false); ok {
			t.Errorf("%q passed", input)
		}
	}
}
