package access_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/jobhook/jobhook/internal/access"
	"github.com/jobhook/jobhook/internal/keyspace"
	"github.com/jobhook/jobhook/internal/testkit"
)

func TestALinkOpensSessionsThatEndApart(t *testing.T) {
	ctx := t.Context()
	s, redis := open(t)
	for _, want := range []access.Visit{{Tenant: "acme"}, {Tenant: "a.b/{é}?", ReadOnly: true}} {
		link := testkit.Must(s.CreateLink(ctx, want, access.DefaultLinkLife))
		preview, session := testkit.Must(s.Enter(ctx, link)), testkit.Must(s.Enter(ctx, link))
		testkit.Check(t, s.Leave(ctx, preview))

		if got, err := s.Session(ctx, session); err != nil || got != want || !denied(s.Session(ctx, preview)) {
			t.Errorf("got %+v, %v; want %+v, and the other session ended", got, err, want)
		}
		if !denied(s.Session(ctx, link)) || !denied(s.Enter(ctx, session)) {
			t.Error("a link and a session stand in for each other")
		}
		if url.QueryEscape(link) != link {
			t.Errorf("%q needs escaping in a URL", link)
		}
		wantNotStored(t, redis, link)
		wantNotStored(t, redis, session)
	}
}

func TestALinkIsForItsOwnTenant(t *testing.T) {
	ctx := t.Context()
	s, _ := open(t)
	_, random, _ := strings.Cut(testkit.Must(s.CreateLink(ctx, access.Visit{Tenant: "acme"}, time.Hour)), ".")
	rival, _, _ := strings.Cut(testkit.Must(s.CreateLink(ctx, access.Visit{Tenant: "rival"}, time.Hour)), ".")
	for _, wrong := range []string{"", ".", "%%%." + random, random, rival, rival + "." + random} {
		if !denied(s.Enter(ctx, wrong)) {
			t.Errorf("%q was not denied", wrong)
		}
	}
}

func TestLinksAndSessionsEnd(t *testing.T) {
	ctx, clock := t.Context(), miniredis.RunT(t) // whose time a test can move
	space := testkit.Must(keyspace.Open(ctx, testkit.Dial(t, "redis://"+clock.Addr())))
	s, visit := access.New(space), access.Visit{Tenant: "acme"}
	link := testkit.Must(s.CreateLink(ctx, visit, time.Minute))
	session := testkit.Must(s.Enter(ctx, link))

	clock.FastForward(time.Minute)
	if !denied(s.Enter(ctx, link)) || denied(s.Session(ctx, session)) {
		t.Error("after the link's life, it should have ended and the session not")
	}
	clock.FastForward(access.SessionLife - time.Minute)
	if !denied(s.Session(ctx, session)) {
		t.Error("the session outlived its life")
	}

	link = testkit.Must(s.CreateLink(ctx, visit, access.MaxLinkLife))
	testkit.Check(t, space.Erase(ctx, "acme"))
	if !denied(s.Enter(ctx, link)) {
		t.Error("a link outlived its tenant")
	}
	for _, life := range []time.Duration{0, -time.Hour, access.MaxLinkLife + time.Second} {
		if _, err := s.CreateLink(ctx, visit, life); err == nil {
			t.Errorf("a life of %v was taken", life)
		}
	}
}
