package signing

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"
)

// maxBody leaves ample room for the largest event, 1 MiB, and its envelope.
const maxBody = 2 << 20

// Middleware returns a handler that passes to next only the requests that
// [Verify] accepts, with their body intact. It answers the others itself: 401
// with the reason for a bad signature, 413 for a body over 2 MiB, and 503 for a
// body that did not arrive whole, which asks the sender to try again.
//
// It panics if none of secrets is usable, since such a receiver would refuse
// every delivery for good.
func Middleware(next http.Handler, secrets ...string) http.Handler {
	if !slices.ContainsFunc(secrets, usable) {
		panic("signing.Middleware: " + ErrNoSecret.Error())
	}
	secrets = slices.Clone(secrets)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			http.Error(w, "body over the limit of 2 MiB", http.StatusRequestEntityTooLarge)
			return
		}
		if err != nil {
			// Not 400: a sender takes that as final, and this is the network's fault.
			http.Error(w, "the body did not arrive whole: send it again", http.StatusServiceUnavailable)
			return
		}
		if err := Verify(r.Header, body, time.Now(), secrets...); err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}

		verified := *r // a handler must not change the request that it was given
		verified.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, &verified)
	})
}
