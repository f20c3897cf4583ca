package delivery

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"github.com/jobhook/jobhook/egress"
	"github.com/jobhook/jobhook/internal/printable"
	"github.com/jobhook/jobhook/registry"
)

// describe says why an attempt failed, without the URL's path and query. They
// often hold a token, and net/http quotes them in some of its errors.
func describe(a answer, rawURL string) string {
	if a.err == nil {
		return strings.TrimSpace("HTTP " + strconv.Itoa(a.status) + " " + http.StatusText(a.status))
	}
	err := a.err
	if blocked, ok := errors.AsType[*egress.BlockedError](err); ok {
		err = blocked
	} else if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	text := strings.ReplaceAll(err.Error(), context.DeadlineExceeded.Error(), "timed out")
	if u, err := url.Parse(rawURL); err == nil {
		for _, private := range []string{u.RawQuery, u.EscapedPath()} {
			if len(private) > 1 {
				text = strings.ReplaceAll(text, private, "…")
			}
		}
	}
	return printable.Clip(printable.Line(text), 512)
}

// log writes the one event that says everything about an attempt. It leaves out
// the reply, in which receivers often echo the path.
func (s *Sender) log(r registry.Registration, p Payload, o Outcome) {
	var e *zerolog.Event
	var message string
	switch {
	case o.Verdict == Delivered:
		e, message = s.config.Logger.Info(), "delivered"
	case o.Verdict == Retry:
		e, message = s.config.Logger.Warn().Dur("retry_in_ms", o.Wait), "failed; will retry"
	case o.DeadLetter.ID == "":
		e, message = s.config.Logger.Warn(), "test failed"
	default:
		e, message = s.config.Logger.Error().Str("dead_letter_id", o.DeadLetter.ID), "dead letter"
	}
	if !e.Enabled() {
		return
	}
	e.Str("event", "attempt").Str("outcome", string(o.Verdict)).
		Str("tenant_id", string(p.Tenant)).Str("registration_id", r.ID).
		Str("job_id", p.JobID).Str("event_type", string(p.EventType)).Str("delivery_id", p.DeliveryID).
		Int("attempt", o.Attempts).Float64("duration_ms", float64(o.Duration.Microseconds())/1000)
	if u, err := url.Parse(r.URL); err == nil && u.Host != "" {
		e.Str("host", u.Host)
	}
	if o.Status != 0 {
		e.Int("status", o.Status)
	}
	if o.Error != "" {
		e.Str("error", o.Error)
	}
	e.Msg(message)
}
