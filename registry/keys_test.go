package registry_test

import (
	"strings"
	"testing"

	"github.com/jobhook/jobhook/egress"
	"github.com/jobhook/jobhook/registry"
)

func TestOnlyTheKeyThatSealedOpens(t *testing.T) {
	s, redis := newStore(t)
	register(t, s, "acme", registration{ID: "a"})

	wantErr(t, errOf(registry.Open(t.Context(), redis.Client, keys(newKey), egress.Policy{})), registry.ErrWrongKey)
	for _, text := range []string{oldKey + "\r\n", newKey + ", " + oldKey, newKey + "\n" + oldKey + "\n"} {
		if _, err := open(t, redis, text).Get(t.Context(), "acme", "a"); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestOnlyLookingDoesNotChooseTheKey(t *testing.T) {
	looking, redis := newStore(t)
	collect(looking.All(t.Context(), "acme", ""))

	wantErr(t, open(t, redis, newKey).CheckKeys(t.Context()), nil) // as a worker does when it starts
	wantErr(t, errOf(looking.Register(t.Context(), "acme", registration{URL: hookURL})), registry.ErrWrongKey)
}

func TestParseKeysSaysWhichIsBadWithoutShowingIt(t *testing.T) {
	for _, bad := range []string{"hunter2hunter2", newKey[4:], "AAAA" + newKey} {
		_, err := registry.ParseKeys(oldKey + "," + bad)
		if err == nil || !strings.HasPrefix(err.Error(), "secret key 2 is not 32 bytes in base64") || strings.Contains(err.Error(), bad) {
			t.Errorf("%q: got %v", bad, err)
		}
	}
	if k, err := registry.ParseKeys(" \n"); err != nil || !k.Empty() {
		t.Errorf("blank text gives keys, or %v", err)
	}
}
