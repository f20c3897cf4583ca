package signing_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/jobhook/jobhook/signing"
)

// A vector is a body and the signature that PHP made for it.
type vector struct {
	Name      string `json:"name"`
	Secret    string `json:"secret"`
	Body      string `json:"body"`
	Timestamp int64  `json:"signed_timestamp"`
	Signature string `json:"signature"`
}

func readVectors(t *testing.T) []vector {
	t.Helper()
	data, err := os.ReadFile("../testdata/signatures.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var vectors []vector
	for line := range bytes.Lines(data) {
		var v vector
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		vectors = append(vectors, v)
	}
	if len(vectors) == 0 {
		t.Fatal("no vectors")
	}
	return vectors
}

func TestSignaturesMatchPHP(t *testing.T) {
	for _, v := range readVectors(t) {
		t.Run(v.Name, func(t *testing.T) {
			if got := signing.Sign(v.Secret, v.Timestamp, []byte(v.Body)); got != v.Signature {
				t.Errorf("Sign = %s, want %s", got, v.Signature)
			}
			header := headerOf(decimal(v.Timestamp), v.Signature)
			if err := signing.Verify(header, []byte(v.Body), time.Unix(v.Timestamp, 0), v.Secret); err != nil {
				t.Errorf("Verify = %v", err)
			}
		})
	}
}

func BenchmarkSign(b *testing.B) {
	for _, size := range []int{256, 1 << 20} {
		b.Run(decimal(int64(size)), func(b *testing.B) {
			body := make([]byte, size)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				signing.Sign(secret, signedAt, body)
			}
		})
	}
}
