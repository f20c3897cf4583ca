package cli

import (
	"strings"
	"testing"

	"github.com/jobhook/jobhook/registry"
)

func TestKeysComeFromOneSetting(t *testing.T) {
	key := registry.GenerateKey()
	if keys, err := (SecretKey{SecretKeyFile: fileWith(t, key+"\r\n"+registry.GenerateKey()+"\r\n")}).Keys(); err != nil || keys.Empty() {
		t.Errorf("a file of two keys gave %v", err)
	}
	for settings, want := range map[SecretKey]string{
		{SecretKey: key[1:]}:                              "JOBHOOK_SECRET_KEY: ",
		{SecretKeyFile: fileWith(t, "\n")}:                "holds no key",
		{SecretKeyFile: fileWith(t, key[1:])}:             "JOBHOOK_SECRET_KEY_FILE: ",
		{SecretKey: key, SecretKeyFile: fileWith(t, key)}: "unset one",
	} {
		if _, err := settings.Keys(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key[1:]) {
			t.Errorf("got %v, want %q and no key", err, want)
		}
	}
}

func TestThePublicURLIsByDefaultOneThatABrowserCanOpen(t *testing.T) {
	for listener, want := range map[string]string{
		"127.0.0.1:8080": "http://127.0.0.1:8080", "[::1]:1": "http://[::1]:1",
		":8080": "http://localhost:8080", "0.0.0.0:80": "http://localhost:80", "[::]:80": "http://localhost:80",
	} {
		if got, err := (Web{}).Public(listener); err != nil || got.String() != want {
			t.Errorf("%s gave %v, %v; want %s", listener, got, err, want)
		}
	}
	if got, err := (Web{}).Public("8080"); err == nil || !strings.Contains(err.Error(), "JOBHOOK_HTTP_ADDR") {
		t.Errorf("a bare port gave %v, %v", got, err)
	}
}
