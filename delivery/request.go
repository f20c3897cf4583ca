package delivery

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/jobhook/jobhook/internal/buildinfo"
	"github.com/jobhook/jobhook/registry"
	"github.com/jobhook/jobhook/signing"
)

// A letter is what the requests of one attempt have in common.
type letter struct {
	to        registry.Registration
	url       *url.URL
	payload   Payload
	body      []byte
	timestamp int64
	secrets   []registry.Secret // all that are in force
}

// request signs the letter with one secret. Header names go into the map
// directly, which keeps their letter case as receivers' manuals spell it.
func (l letter) request(ctx context.Context, secret registry.Secret) *http.Request {
	timestamp := strconv.FormatInt(l.timestamp, 10)
	header := http.Header{
		"Content-Type":           {"application/json"},
		"User-Agent":             {"jobhook/" + buildinfo.Version()},
		signing.HeaderSignature:  {signing.Sign(string(secret), l.timestamp, l.body)},
		signing.HeaderTimestamp:  {timestamp},
		signing.HeaderDeliveryID: {l.payload.DeliveryID},
		signing.HeaderEvent:      {string(l.payload.EventType)},
		// With this key, net/http repeats a POST whose kept-alive connection
		// turns out to have been closed. With no value, it is not sent.
		"Idempotency-Key": nil,
	}
	if l.to.StandardWebhooks {
		header[signing.HeaderStandardID] = []string{l.payload.DeliveryID}
		header[signing.HeaderStandardTimestamp] = []string{timestamp}
		header[signing.HeaderStandardSignature] = []string{l.standardSignatures()}
	}
	for _, h := range l.to.Headers {
		header.Set(h.Name, string(h.Value))
	}

	body := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(l.body)), nil }
	req := &http.Request{Method: http.MethodPost, URL: l.url, Header: header, GetBody: body, ContentLength: int64(len(l.body))}
	req.Body, _ = body()
	return req.WithContext(ctx)
}

func (l letter) standardSignatures() string {
	var signatures []string
	for _, secret := range l.secrets {
		// An old secret may date from before the option, and not decode.
		if key, err := signing.StandardKey(string(secret)); err == nil {
			signatures = append(signatures, signing.SignStandard(key, l.payload.DeliveryID, l.timestamp, l.body))
		}
	}
	return strings.Join(signatures, " ")
}
