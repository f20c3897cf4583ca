package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobhook/jobhook/internal/testkit"
)

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	testkit.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestReadLines(t *testing.T) {
	for text, want := range map[string][]string{
		"":                          nil,
		" a b ":                     {" a b "},
		"\uFEFFa\r\n":               {"a"},
		"\na\n \t\nb\rc\n\n":        {"a", "b", "c"},
		"\xff\xfe\xe9\x00\n\x00":    {"é"},
		"\xfe\xff\x00\xe9\x00\n":    {"é"},
		"caf\xe9, for its reader\n": {"caf\xe9, for its reader"},
	} {
		if got, err := ReadLines(fileWith(t, text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestReadLinesRefusesTheWrongFile(t *testing.T) {
	for path, want := range map[string]string{
		fileWith(t, strings.Repeat("x", 128<<10+1)): "over the limit of 128 KiB",
		t.TempDir(): "is a directory",
		"":          "name is empty",
	} {
		if _, err := ReadLines(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", path, err, want)
		}
	}
}
