// Package redisconn connects to a single Redis, Sentinel or Cluster from one
// URL, and reads what the servers say of themselves.
package redisconn

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// reachWithin is how long Dial tries, so that a command answers inside 5 s.
const reachWithin = 4 * time.Second

// Dial connects to the Redis at rawURL and checks that it answers. The schemes
// are redis, redis+sentinel and redis+cluster, each with rediss for TLS, and
// unix. No error shows a password.
func Dial(ctx context.Context, rawURL string) (redis.UniversalClient, error) {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	// An @ outside the user part is a password cut short by /, ? or #, whose
	// first half would be shown as the host.
	if err != nil || u.Opaque != "" || u.User == nil && strings.Contains(u.Path+u.Fragment, "@") ||
		u.User == nil && strings.Contains(u.RawQuery, "@") && !strings.Contains(u.RawQuery, "password=") {
		return nil, errors.New("the Redis URL is not like redis://user:password@host:6379/0; percent-encode / ? # % and spaces in a password")
	}
	client, err := newClient(*u)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL is not valid: %w", err)
	}

	ctx, cancel := context.WithTimeout(ctx, reachWithin)
	defer cancel()
	if err := client.Ping(ctx).Err(); err != nil {
		_ = client.Close()
		where := u.Host
		if u.Scheme == "unix" {
			where = u.Path
		}
		if redis.IsAuthError(err) {
			return nil, fmt.Errorf("cannot sign in to Redis at %s: %w; check the user and password in its URL", where, err)
		}
		return nil, fmt.Errorf("cannot reach Redis at %s: %w; start it, or correct its URL", where, err)
	}
	return client, nil
}

// newClient sets ContextTimeoutEnabled, without which go-redis ignores
// deadlines, and leaves retrying a dial to whoever retries the command.
func newClient(u url.URL) (redis.UniversalClient, error) {
	scheme := u.Scheme
	var topology string
	u.Scheme, topology, _ = strings.Cut(scheme, "+")
	switch {
	case u.Scheme != "redis" && u.Scheme != "rediss" && scheme != "unix":
	case topology == "":
		options, err := redis.ParseURL(u.String())
		if err != nil {
			return nil, err
		}
		options.ContextTimeoutEnabled, options.DialerRetries = true, 1
		return redis.NewClient(options), nil
	case topology == "sentinel":
		options, err := redis.ParseFailoverURL(u.String())
		if err != nil {
			return nil, err
		}
		if options.MasterName == "" {
			return nil, errors.New("a Sentinel URL needs ?master_name=NAME")
		}
		options.ContextTimeoutEnabled, options.DialerRetries = true, 1
		return redis.NewFailoverClient(options), nil
	case topology == "cluster":
		options, err := redis.ParseClusterURL(u.String())
		if err != nil {
			return nil, err
		}
		options.ContextTimeoutEnabled, options.DialerRetries = true, 1
		return redis.NewClusterClient(options), nil
	}
	return nil, errors.New("it must start with redis://, rediss://, redis+sentinel://, redis+cluster:// or unix://")
}
