package jobhook_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/jobhook/jobhook"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// filling returns data that makes an event of tenant "acme" and job "j" that large.
func filling(eventBytes int) string {
	return `["` + strings.Repeat("x", eventBytes-len(`acmej[""]`)) + `"]`
}

// eachWayIn gives data to both entrances, which must agree.
func eachWayIn(data string, check func(jobhook.JobEvent, error)) {
	check(jobhook.JobEvent{Tenant: "acme", JobID: "j", Type: "failed", Data: json.RawMessage(data)}.Normalize(time.Now()))
	check(jobhook.ParseEvent([]byte(`{"tenant_id":"acme","data":` + data + `,"job_id":"j","event_type":"failed"}`)))
}

func TestDataLosesOnlyTheSpaceBetweenTokens(t *testing.T) {
	const awkward = `{"z":18446744073709551615,"a":10.10,"h":"<b>"}`
	const escapes = `["\u00e9é\/ /","\\","\"}],",1E+2,-0,{"k":1,"k":2},"` + "\u2028" + `"]`
	deepText := `["` + strings.Repeat("[", 600) + `"]`
	for _, c := range []struct{ name, data, want string }{
		{"digits, order and HTML", awkward, awkward},
		{"escapes", escapes, escapes},
		{"pretty-printed", "{\r\n\t\"a b\" : [ 1 , \" \" ]\r\n}", `{"a b":[1," "]}`},
		{"null", " null ", "{}"},
		{"empty array", "[]", "[]"},
		{"deepest", nested(500), nested(500)},
		{"brackets in text", deepText, deepText},
		{"largest", "  " + filling(1<<20) + "  ", filling(1 << 20)},
	} {
		eachWayIn(c.data, func(e jobhook.JobEvent, err error) {
			if err != nil || string(e.Data) != c.want {
				t.Errorf("%s: got %.80s, %v", c.name, e.Data, err)
			}
		})
	}
}

func TestBadDataIsRefused(t *testing.T) {
	for _, c := range []struct{ data, want string }{
		{`"text"`, `"\"text\"" is not a JSON object or array`},
		{`12`, `"12" is not a JSON object or array`},
		{`false`, `"false" is not a JSON object or array`},
		{"[\"\xff\"]", "invalid UTF-8"},
		{nested(501), "nesting is over the limit of 500 levels"},
		{nested(20_000), "nesting is over the limit of 500 levels"},
		{filling(1<<20 + 1), "puts the event over the limit of 1 MiB"},
	} {
		eachWayIn(c.data, func(_ jobhook.JobEvent, err error) { wantRefusal(t, err, "data: "+c.want) })
	}
}

func TestNormalizeRefuses(t *testing.T) {
	type event = jobhook.JobEvent
	for want, spoil := range map[string]func(*event){
		"tenant_id: is required":                        func(e *event) { e.Tenant = "" },
		"job_id: invalid UTF-8":                         func(e *event) { e.JobID = "\xff" },
		`event_type: "done" is not one of`:              func(e *event) { e.Type = "done" },
		`event_id: "e " starts or ends with a space`:    func(e *event) { e.EventID = "e " },
		`data: "{a:1}" is not valid JSON`:               func(e *event) { e.Data = []byte("{a:1}") },
		`data: "{} {}" is not valid JSON`:               func(e *event) { e.Data = []byte("{} {}") },
		"data: puts the event over":                     func(e *event) { e.Data, e.EventID = []byte(filling(1<<20)), "e" },
		`timestamp: "10000-01-01 00:00:00 +0000 UTC" i`: func(e *event) { e.Timestamp = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC) },
	} {
		e := event{Tenant: "acme", JobID: "j", Type: jobhook.Failed}
		spoil(&e)
		_, err := e.Normalize(time.Now())
		wantRefusal(t, err, want)
	}
}

func TestNormalizeSettlesTheTime(t *testing.T) {
	now := time.Date(2026, 3, 4, 12, 6, 7, 89_999_999, time.FixedZone("", 7*3600))
	for given, want := range map[time.Time]string{
		{}:  "2026-03-04T05:06:07.089Z",
		now: "2026-03-04T12:06:07.089+07:00",
		now.In(time.FixedZone("an offset with seconds", 1172)): "2026-03-04T05:06:07.089Z",
	} {
		e, err := jobhook.JobEvent{Tenant: "acme", JobID: "j", Type: jobhook.Failed, Timestamp: given}.Normalize(now)
		if got := e.Timestamp.Format(time.RFC3339Nano); err != nil || got != want {
			t.Errorf("%v: got %s, %v; want %s", given, got, err, want)
		}
	}
}

func TestEncodeDataRefusesWhatJSONCannotHold(t *testing.T) {
	_, err := jobhook.EncodeData(map[string]float64{"ratio": math.NaN()})
	wantRefusal(t, err, "data: cannot be encoded: json: unsupported value: NaN")
}
