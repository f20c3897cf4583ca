package ops

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/jobhook/jobhook"
	"github.com/jobhook/jobhook/registry"
)

func TestImportRowsAreReadAsDatabasesExportThem(t *testing.T) {
	both := []jobhook.EventType{jobhook.Completed, jobhook.Failed}
	for row, want := range map[string]registry.Registration{
		`{"tenant_id":"acme","id":"a","url":"https:\/\/a.example\/","secret":" s "}`: {Tenant: "acme", ID: "a", URL: "https://a.example/", Secret: " s ", Active: true},
		`{"tenant_id":18446744073709551615,"id":-1,"secret":1234}`:                   {Tenant: "18446744073709551615", ID: "-1", Secret: "1234", Active: true},

		`{"active":false}`: {},
		`{"active":0}`:     {},
		`{"active":"0"}`:   {},
		`{"active":"t"}`:   {Active: true},

		`{"events":["completed","failed"]}`:        {Active: true, Events: both},
		`{"events":"completed, failed"}`:           {Active: true, Events: both},
		`{"events":"[\"completed\", \"failed\"]"}`: {Active: true, Events: both},
		`{"events":"[]"}`:                          {Active: true},
		`{"events":""}`:                            {Active: true},

		`{"id":null,"active":null,"events":null,"description":null,"rate":null,"created_at":1,"updated_at":"x"}`: {Active: true},
		`{"policy":"patient","rate":"5/s","order":"job","latest_progress":true,"headers":{"X-A":"b"}}`: {
			Active: true, Policy: jobhook.PatientPolicy(), Rate: 5, Order: registry.OrderByJob, LatestProgress: true,
			Headers: []registry.Header{{Name: "X-A", Value: "b"}},
		},
	} {
		if got, err := parseImportRow([]byte(row)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s\n got %+v, %v\nwant %+v", row, got, err, want)
		}
	}
}

func TestABadImportRowNamesItsFault(t *testing.T) {
	for row, want := range map[string]string{
		`{"id":true}`:                 "id: cannot be a JSON bool",
		`{"url":7}`:                   "url: cannot be a JSON number",
		`{"events":[1]}`:              "events: cannot be a JSON number",
		`{"headers":{"X.A":1}}`:       "headers: cannot be a JSON number",
		`{"secret":["hunter2"]}`:      "secret: cannot be a JSON array",
		`{"active":"maybe"}`:          `active: "maybe" is not true or false`,
		`{"policy":"eager"}`:          `policy: "eager" is not default`,
		`{"tenant":"acme"}`:           `unknown field "tenant"; remove it`,
		`{"secret":"hunter2",}`:       "not valid JSON: invalid character '}'",
		"{\"secret\":\"hunter\xb2\"}": "invalid UTF-8",
	} {
		if _, err := parseImportRow([]byte(row)); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s gave %v, want %s… and no secret", row, err, want)
		}
	}
}

func FuzzParseImportRow(f *testing.F) {
	f.Add(`{"tenant_id":1,"id":"a","secret":"s","active":"0","events":"[\"failed\"]","rate":"1/s","headers":{"a":null}}`)
	f.Fuzz(func(t *testing.T, row string) {
		r, err := parseImportRow([]byte(row))
		if err == nil && !utf8.ValidString(r.ID+string(r.Tenant)+string(r.Secret)) {
			t.Errorf("%q gave invalid UTF-8: %+v", row, r)
		}
	})
}
