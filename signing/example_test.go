package signing_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	"github.com/jobhook/jobhook/signing"
)

func ExampleMiddleware() {
	const secret = "the secret shown at registration"

	receiver := signing.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // already in memory, so it cannot fail
		fmt.Printf("received %s\n", body)
		w.WriteHeader(http.StatusNoContent)
	}), secret)

	post := func(secret string) int {
		body, now := `{"job_id":"42"}`, time.Now().Unix()
		req := httptest.NewRequest(http.MethodPost, "/hook", strings.NewReader(body))
		req.Header.Set(signing.HeaderTimestamp, strconv.FormatInt(now, 10))
		req.Header.Set(signing.HeaderSignature, signing.Sign(secret, now, []byte(body)))
		reply := httptest.NewRecorder()
		receiver.ServeHTTP(reply, req)
		return reply.Code
	}
	fmt.Println(post(secret))
	fmt.Println(post("a forger's best guess"))
	// Output:
	// received {"job_id":"42"}
	// 204
	// 401
}

func ExampleVerify() {
	const oldSecret, newSecret = "the secret being retired", "the secret that replaces it"
	body, sent := []byte(`{"job_id":"42"}`), time.Unix(1772600767, 0)

	header := http.Header{}
	header.Set(signing.HeaderTimestamp, "1772600767")
	header.Set(signing.HeaderSignature, signing.Sign(oldSecret, sent.Unix(), body))

	// During a rotation, accept either secret.
	fmt.Println(signing.Verify(header, body, sent.Add(time.Second), newSecret, oldSecret))

	// The same request, played back an hour later.
	err := signing.Verify(header, body, sent.Add(time.Hour), newSecret, oldSecret)
	fmt.Println(errors.Is(err, signing.ErrTimestamp))
	// Output:
	// <nil>
	// true
}

func ExampleSign() {
	fmt.Println(signing.Sign("the secret shown at registration", 1772600767, []byte(`{"job_id":"42"}`)))
	// Output: sha256=218767ee404fb1e87d2eb38381730723b4f77525bb30b40b5e6b25a4c316339c
}

func ExampleSignStandard() {
	key, err := signing.StandardKey("whsec_YW4gZXhhbXBsZSBrZXksIG5vdCBhIHJlYWwgb25l")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(signing.SignStandard(key, "0f1e2d3c4b5a69788796a5b4c3d2e1f0", 1772600767, []byte(`{"job_id":"42"}`)))
	// Output: v1,D6kLA+uFZEivhkTguQtCU1JtpjtMXXDxcS4+um9jI4Q=
}
