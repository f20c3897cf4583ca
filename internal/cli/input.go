package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Open opens a file, or standard input for "-".
func Open(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	return os.Open(path)
}

// ReadText reads a small file, or standard input for "-", less its byte-order
// mark and final line end.
func ReadText(path string) (string, error) {
	const limit = 128 << 10
	file, err := Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), limit+1))
	if len(text) > limit {
		return "", fmt.Errorf("%s is over the limit of 128 KiB; is it the right file?", path)
	}
	return strings.TrimRight(string(text), "\r\n"), err
}

// Confirmation is the flag of a command that cannot be undone.
type Confirmation struct {
	Yes bool `short:"y" help:"Do not ask. Needed when there is no terminal to ask on."`
}

// Confirm returns nil once the user has agreed to what the command would do.
func (c Confirmation) Confirm(ctx context.Context, would string) error {
	if c.Yes {
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return fmt.Errorf("this would %s; add --yes to go ahead", would)
	}
	fmt.Fprintf(os.Stderr, "This will %s. Go ahead? [y/N] ", would)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was changed")
}
