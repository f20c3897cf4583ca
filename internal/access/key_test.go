package access_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobhook/jobhook/internal/access"
	"github.com/jobhook/jobhook/internal/keyspace"
	"github.com/jobhook/jobhook/internal/testkit"
)

func open(t *testing.T) (*access.Store, *testkit.Redis) {
	t.Helper()
	redis := testkit.AnyRedis(t)
	return access.New(testkit.Must(keyspace.Open(t.Context(), redis.Client))), redis
}

func create(t *testing.T, s *access.Store, k access.Key) (access.Key, string) {
	t.Helper()
	k, token, err := s.CreateKey(t.Context(), k)
	testkit.Check(t, err)
	return k, token
}

func denied[T any](_ T, err error) bool { return errors.Is(err, access.ErrDenied) }

// wantNotStored checks that Redis lacks the random part that ends a token.
func wantNotStored(t *testing.T, redis *testkit.Redis, token string) {
	t.Helper()
	if dump := fmt.Sprint(redis.Dump(t)); strings.Contains(dump, token[len(token)-20:]) {
		t.Errorf("Redis holds %s: %s", token, dump)
	}
}

func TestAKeyOfEachRole(t *testing.T) {
	s, redis := open(t)
	for i, want := range []access.Key{
		{Role: access.Tenant, Tenant: "a:{é}", Name: "their CI"},
		{Role: access.Manager, ReadOnly: true, Name: "support"},
		{Role: access.Producer, Name: "renderer"},
		{Role: access.Operator, Name: "on call"},
	} {
		made, token := create(t, s, want)
		want.ID, want.CreatedAt = made.ID, made.CreatedAt
		if got, err := s.Authenticate(t.Context(), token); err != nil || got != want || made != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		if keys := testkit.Must(s.Keys(t.Context())); len(keys) != i+1 || !slices.Contains(keys, want) {
			t.Errorf("listed %+v", keys)
		}
		wantNotStored(t, redis, token)
	}
}

func TestAKeyThatMakesNoSenseIsRefused(t *testing.T) {
	s, _ := open(t)
	for k, want := range map[access.Key]string{
		{Role: "root"}:                          `"root" is not a key's role`,
		{Role: access.Tenant}:                   "tenant_id: is required",
		{Role: access.Manager, Tenant: "acme"}:  "the manager role is for every tenant",
		{Role: access.Producer, ReadOnly: true}: "could do nothing",
		{Role: access.Operator, Name: "a\nb"}:   "name: ",
	} {
		if _, _, err := s.CreateKey(t.Context(), k); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v: got %v, want %q", k, err, want)
		}
	}
	if keys := testkit.Must(s.Keys(t.Context())); len(keys) != 0 {
		t.Errorf("stored %+v", keys)
	}
}

func TestOnlyTheWholeTokenAuthenticates(t *testing.T) {
	s, _ := open(t)
	k, token := create(t, s, access.Key{Role: access.Operator})
	other, otherToken := create(t, s, access.Key{Role: access.Producer})
	for _, wrong := range []string{"", k.ID, "jhk_" + k.ID + "_", token[4:], token[:len(token)-1], token + "A", strings.Replace(otherToken, other.ID, k.ID, 1)} {
		if !denied(s.Authenticate(t.Context(), wrong)) {
			t.Errorf("%q was not denied", wrong)
		}
	}
}

func TestRevoking(t *testing.T) {
	ctx := t.Context()
	s, _ := open(t)
	for by, handle := range map[string]func(k access.Key, token string) string{
		"id":              func(k access.Key, _ string) string { return k.ID },
		"name":            func(k access.Key, _ string) string { return k.Name },
		"a pasted header": func(_ access.Key, token string) string { return "Bearer " + token + "\n" },
	} {
		k, token := create(t, s, access.Key{Role: access.Operator})
		if got, err := s.RevokeKey(ctx, handle(k, token)); err != nil || got != k || !denied(s.Authenticate(ctx, token)) {
			t.Errorf("by %s: got %+v, %v", by, got, err)
		}
		if _, err := s.RevokeKey(ctx, handle(k, token)); !errors.Is(err, access.ErrNotFound) || strings.Contains(err.Error(), token) {
			t.Errorf("by %s, again: %v", by, err)
		}
	}

	create(t, s, access.Key{Role: access.Operator, Name: "ci"})
	create(t, s, access.Key{Role: access.Producer, Name: "ci"})
	if _, err := s.RevokeKey(ctx, "ci"); !strings.Contains(fmt.Sprint(err), "2 keys are named") || len(testkit.Must(s.Keys(ctx))) != 2 {
		t.Errorf("by a shared name: %v", err)
	}
}

func TestPurgeTakesOneTenantsKeysAlone(t *testing.T) {
	ctx := t.Context()
	s, _ := open(t)
	_, purged := create(t, s, access.Key{Role: access.Tenant, Tenant: "acme"})
	create(t, s, access.Key{Role: access.Tenant, Tenant: "Acme"})
	create(t, s, access.Key{Role: access.Operator})

	testkit.Check(t, s.Purge(ctx, "acme"))
	if err := s.Purge(ctx, ""); err == nil {
		t.Error("an empty tenant was taken")
	}
	if keys := testkit.Must(s.Keys(ctx)); len(keys) != 2 || !denied(s.Authenticate(ctx, purged)) {
		t.Errorf("left %+v", keys)
	}
}
