package signing

import (
	"crypto/fips140"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
)

const (
	signaturePrefix = "sha256="
	signatureLen    = len(signaturePrefix) + 2*sha256.Size

	// minFIPSKeyLen is the shortest key, in bytes, for which crypto/hmac does
	// not panic under GODEBUG=fips140=only.
	minFIPSKeyLen = 14
)

// Sign returns the value of [HeaderSignature] for body, signed at timestamp in
// Unix seconds: "sha256=" and 64 lower-case hex digits.
//
// Like [hmac.New], it panics under GODEBUG=fips140=only if the secret is
// shorter than 14 bytes.
func Sign(secret string, timestamp int64, body []byte) string {
	signature := append(make([]byte, 0, signatureLen), signaturePrefix...)
	return string(hex.AppendEncode(signature, sum([]byte(secret), "", timestamp, body)))
}

// sum returns the HMAC-SHA256 of "<lead><timestamp>.<body>", without copying body.
func sum(key []byte, lead string, timestamp int64, body []byte) []byte {
	// One buffer holds the text before the body, and then the result.
	buf := append(make([]byte, 0, len(lead)+sha256.Size), lead...)
	buf = append(strconv.AppendInt(buf, timestamp, 10), '.')

	mac := hmac.New(sha256.New, key)
	mac.Write(buf)
	mac.Write(body)
	return mac.Sum(buf[:0])
}

// tooShortForFIPS reports whether this process may not use a key of n bytes.
func tooShortForFIPS(n int) bool {
	return n < minFIPSKeyLen && fips140.Enforced()
}
