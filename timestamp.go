package jobhook

import (
	"strings"
	"time"
)

// TimestampLayout is how an event's time is written on the wire: with
// milliseconds and a numeric offset, never Z.
const TimestampLayout = "2006-01-02T15:04:05.000-07:00"

// ParseTimestamp reads an RFC 3339 time, with T or a space before the hour,
// and keeps its offset. A time without an offset is refused as ambiguous.
func ParseTimestamp(text string) (time.Time, error) {
	canonical := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	if t, err := time.Parse(time.RFC3339, canonical); err == nil {
		return t, nil
	}
	if _, err := time.Parse("2006-01-02T15:04:05", canonical); err == nil {
		return time.Time{}, refuse("timestamp", quote(text)+" is ambiguous without an offset; add Z for UTC, or one such as +02:00")
	}
	return time.Time{}, refuse("timestamp", quote(text)+" is not an RFC 3339 time such as 2026-03-04T05:06:07Z")
}

// wireTime returns t as it will read after a trip through [TimestampLayout].
func wireTime(t time.Time) (time.Time, error) {
	const day = 24 * 60 * 60
	if _, offset := t.Zone(); offset%60 != 0 || offset <= -day || offset >= day {
		t = t.UTC() // RFC 3339 cannot write this offset, and the instant matters more
	}
	if t.Year() < 0 || t.Year() > 9999 {
		return time.Time{}, refuse("timestamp", quote(t.String())+" is outside the years 0 to 9999")
	}
	return t.Truncate(time.Millisecond), nil
}
