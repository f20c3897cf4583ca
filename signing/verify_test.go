package signing_test

import (
	"crypto/fips140"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/jobhook/jobhook/signing"
)

const (
	secret      = "the-secret-of-this-receiver"
	otherSecret = "the-secret-of-another-one"
	payload     = `{"job_id":"42"}`
	signedAt    = 1772600767
)

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func headerOf(timestamp, signature string) http.Header {
	header := http.Header{}
	header.Set(signing.HeaderTimestamp, timestamp)
	header.Set(signing.HeaderSignature, signature)
	return header
}

func signedHeader(secret string, timestamp int64, body []byte) http.Header {
	return headerOf(decimal(timestamp), signing.Sign(secret, timestamp, body))
}

func TestVerifyHeaders(t *testing.T) {
	timestamp, signature := decimal(signedAt), signing.Sign(secret, signedAt, []byte(payload))
	digits := strings.TrimPrefix(signature, "sha256=")

	tests := map[string]struct {
		header http.Header
		want   error
	}{
		"as signed":           {headerOf(timestamp, signature), nil},
		"tampered timestamp":  {headerOf(decimal(signedAt+1), signature), signing.ErrMismatch},
		"tampered signature":  {headerOf(timestamp, "sha256="+strings.Repeat("0", 64)), signing.ErrMismatch},
		"no headers":          {nil, signing.ErrMissingHeader},
		"no signature":        {headerOf(timestamp, ""), signing.ErrMissingHeader},
		"no timestamp":        {headerOf("", signature), signing.ErrMissingHeader},
		"no prefix":           {headerOf(timestamp, digits), signing.ErrMalformedHeader},
		"another algorithm":   {headerOf(timestamp, "sha512="+digits), signing.ErrMalformedHeader},
		"upper-case hex":      {headerOf(timestamp, "sha256="+strings.ToUpper(digits)), signing.ErrMalformedHeader},
		"cut short":           {headerOf(timestamp, signature[:len(signature)-1]), signing.ErrMalformedHeader},
		"a date":              {headerOf("2026-03-04T05:06:07Z", signature), signing.ErrMalformedHeader},
		"a leading zero":      {headerOf("0"+timestamp, signature), signing.ErrMalformedHeader},
		"a plus sign":         {headerOf("+"+timestamp, signature), signing.ErrMalformedHeader},
		"timestamp too large": {headerOf("9223372036854775808", signature), signing.ErrMalformedHeader},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			err := signing.Verify(tt.header, []byte(payload), time.Unix(signedAt, 0), secret)
			if !errors.Is(err, tt.want) {
				t.Errorf("Verify = %v, want %v", err, tt.want)
			}
		})
	}
}

func TestVerifyTolerance(t *testing.T) {
	tests := map[string]struct {
		timestamp int64
		want      error
	}{
		"oldest accepted":      {signedAt - 300, nil},
		"newest accepted":      {signedAt + 300, nil},
		"too old":              {signedAt - 301, signing.ErrTimestamp},
		"too new":              {signedAt + 301, signing.ErrTimestamp},
		"largest":              {math.MaxInt64, signing.ErrTimestamp},
		"smallest":             {math.MinInt64, signing.ErrTimestamp},
		"difference overflows": {math.MinInt64 + signedAt, signing.ErrTimestamp},
		"nanoseconds wrap":     {signedAt + 1<<55, signing.ErrTimestamp},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			err := signing.Verify(signedHeader(secret, tt.timestamp, nil), nil, time.Unix(signedAt, 0), secret)
			if !errors.Is(err, tt.want) {
				t.Errorf("Verify = %v, want %v", err, tt.want)
			}
		})
	}
}

func TestVerifySecrets(t *testing.T) {
	tests := map[string]struct {
		signedWith string
		secrets    []string
		want       error
	}{
		"the first of two":     {secret, []string{secret, otherSecret}, nil},
		"the second of two":    {secret, []string{otherSecret, secret}, nil},
		"after an empty one":   {secret, []string{"", secret}, nil},
		"another":              {secret, []string{otherSecret}, signing.ErrMismatch},
		"none":                 {secret, nil, signing.ErrNoSecret},
		"empty":                {"", []string{""}, signing.ErrNoSecret},
		"empty beside a valid": {"", []string{secret, ""}, signing.ErrMismatch},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			if tt.signedWith == "" && fips140.Enforced() {
				t.Skip("FIPS 140 forbids signing with an empty key")
			}
			err := signing.Verify(signedHeader(tt.signedWith, signedAt, nil), nil, time.Unix(signedAt, 0), tt.secrets...)
			if !errors.Is(err, tt.want) {
				t.Errorf("Verify = %v, want %v", err, tt.want)
			}
		})
	}
}

func TestAnyChangeToTheBodyIsRejected(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringN(16, 64, -1).Draw(t, "secret")
		timestamp := rapid.Int64Range(0, 1<<40).Draw(t, "timestamp")
		body := rapid.SliceOfN(rapid.Byte(), 1, -1).Draw(t, "body")
		header, now := signedHeader(secret, timestamp, body), time.Unix(timestamp, 0)

		if err := signing.Verify(header, body, now, secret); err != nil {
			t.Fatalf("as signed: %v", err)
		}
		flipped := slices.Clone(body)
		flipped[rapid.IntRange(0, len(body)-1).Draw(t, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		for _, tampered := range [][]byte{flipped, body[1:], append(slices.Clone(body), '\n')} {
			if err := signing.Verify(header, tampered, now, secret); !errors.Is(err, signing.ErrMismatch) {
				t.Fatalf("Verify(%q) = %v, want a mismatch", tampered, err)
			}
		}
	})
}

func FuzzVerify(f *testing.F) {
	f.Add(decimal(signedAt), signing.Sign(secret, signedAt, []byte(payload)), []byte(payload))
	f.Add(decimal(math.MinInt64), signing.Sign(secret, math.MinInt64, nil), []byte{})
	f.Add("1e9", "sha256=", []byte{})

	f.Fuzz(func(t *testing.T, timestamp, signature string, body []byte) {
		n, _ := strconv.ParseInt(timestamp, 10, 64)
		want := timestamp == decimal(n) && n >= signedAt-300 && n <= signedAt+300 &&
			signature == signing.Sign(secret, n, body)

		err := signing.Verify(headerOf(timestamp, signature), body, time.Unix(signedAt, 0), secret)
		if (err == nil) != want {
			t.Errorf("Verify = %v, want accepted = %t", err, want)
		}
	})
}
