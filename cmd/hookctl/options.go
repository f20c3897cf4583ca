package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/jobhook/jobhook/internal/cli"
	"github.com/jobhook/jobhook/internal/ops"
	"github.com/jobhook/jobhook/registry"
)

// options is the flags that register and update share. One that is not given is nil.
type options struct {
	Events           []string `sep:"none" placeholder:"TYPES" help:"Which events it wants, such as \"completed, failed\", or all."`
	Description      *string  `placeholder:"TEXT" help:"A note for people."`
	Policy           *string  `placeholder:"NAME" help:"Retries: default, aggressive, patient, such as 8,2s,10m, or worker for the worker's."`
	Rate             *string  `placeholder:"N/s" help:"At most this many requests, over all workers, or off."`
	Order            *string  `placeholder:"job" help:"job sends each job's events in order. off does not."`
	LatestProgress   *bool    `negatable:"" help:"Skip a waiting progress event once a later event of its job is due."`
	StandardWebhooks *bool    `negatable:"" help:"Add the Standard Webhooks headers."`
	Header           []string `sep:"none" placeholder:"NAME:VALUE" help:"A fixed header, or @FILE with one on each line. Sealed like a secret."`
}

func (o options) settings() (ops.Settings, error) {
	s := ops.Settings{
		Description: o.Description, Policy: o.Policy, Order: o.Order,
		LatestProgress: o.LatestProgress, StandardWebhooks: o.StandardWebhooks, Headers: map[string]*string{},
	}
	if o.Events != nil {
		s.Events = &o.Events
	}
	if o.Rate != nil {
		rate, err := registry.ParseRate(*o.Rate)
		if err != nil {
			return s, err
		}
		s.Rate = &rate
	}
	for _, flag := range o.Header {
		if err := addHeaders(s.Headers, flag); err != nil {
			return s, err
		}
	}
	return s, nil
}

func addHeaders(headers map[string]*string, flag string) error {
	lines := []string{flag}
	if path, isFile := strings.CutPrefix(flag, "@"); isFile {
		text, err := cli.ReadText(path)
		if err != nil {
			return fmt.Errorf("--header: %w", err)
		}
		lines = strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
		if lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" }); len(lines) == 0 {
			return fmt.Errorf("--header: %s is empty; write NAME:VALUE on each line", path)
		}
	}
	for _, line := range lines {
		h, err := registry.ParseHeader(line)
		if err != nil {
			return err
		}
		name := http.CanonicalHeaderKey(strings.TrimSpace(h.Name))
		if headers[name] != nil {
			return fmt.Errorf("headers: %.40s is given twice", name)
		}
		headers[name] = new(string(h.Value))
	}
	return nil
}

// secretFile is the flag of a command that can be given a secret. There is no
// flag for the secret itself, which other users of the machine could read.
type secretFile struct {
	SecretFile string `placeholder:"FILE" help:"Holds the secret, of 16 to 256 bytes; - is standard input. By default one is made."`
}

func (f secretFile) secret() (registry.Secret, error) {
	if f.SecretFile == "" {
		return "", nil
	}
	text, err := cli.ReadText(f.SecretFile)
	if err != nil {
		return "", fmt.Errorf("--secret-file: %w", err)
	}
	if text == "" {
		return "", fmt.Errorf("--secret-file: %s holds no secret; leave the flag out to have one made", f.SecretFile)
	}
	return registry.Secret(text), nil
}
