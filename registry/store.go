package registry

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/jobhook/jobhook"
	"github.com/jobhook/jobhook/egress"
	"github.com/jobhook/jobhook/internal/keyspace"
)

// MaxActive limits the active registrations of one tenant.
const MaxActive = 1000

var (
	// ErrNotFound means that the tenant has no registration with that id.
	ErrNotFound = errors.New("not found")

	// ErrExists means that the tenant has one with that id already.
	ErrExists = errors.New("that id is in use; choose another, or update the one that has it")

	// ErrTooMany means that the tenant has reached [MaxActive].
	ErrTooMany = fmt.Errorf("the tenant is at the limit of %d active registrations; unregister one first", MaxActive)

	errChanged = errors.New("it was changed meanwhile")
)

// A tenant's keys.
const (
	recordsKey  = "registrations"          // hash: records by id
	idsKey      = "registrations:ids"      // sorted set, by id, for paging
	activeKey   = "registrations:active"   // set
	orderingKey = "registrations:ordering" // set: active ones that need each job's events in order
)

//go:embed save.lua
var saveLua string

var saveScript = redis.NewScriptServerSHA(saveLua)

// A Store holds the registrations of all tenants. It is safe for concurrent use.
type Store struct {
	space  *keyspace.Space
	keys   Keys
	policy egress.Policy
}

// Open returns the store in Redis, or [ErrWrongKey] if keys do not open what is
// there. The store refuses to register a URL that policy refuses without a DNS
// look-up.
//
// With no keys it can list, unregister and purge, and what it returns has no
// secrets. Its other methods then fail with [ErrNoKey].
func Open(ctx context.Context, client redis.UniversalClient, keys Keys, policy egress.Policy) (*Store, error) {
	space, err := keyspace.Open(ctx, client)
	if err != nil {
		return nil, err
	}
	s := &Store{space, keys, policy}
	if !keys.Empty() {
		if _, err := s.chosenKey(ctx); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Purge deletes every registration of tenant for good.
func (s *Store) Purge(ctx context.Context, tenant jobhook.Tenant) error {
	if err := tenant.Validate(); err != nil {
		return err
	}
	if err := s.space.Redis.Unlink(ctx, s.tenantKeys(tenant)...).Err(); err != nil {
		return fmt.Errorf("purging registrations: %w", err)
	}
	return nil
}

// tenantKeys lists the keys in the order that save.lua takes them.
func (s *Store) tenantKeys(tenant jobhook.Tenant) []string {
	return []string{
		s.space.Key(tenant, recordsKey), s.space.Key(tenant, idsKey), s.space.Key(tenant, activeKey),
		s.space.Key(tenant, orderingKey), s.space.RulesKey(tenant),
	}
}

func (s *Store) load(ctx context.Context, tenant jobhook.Tenant, id string) (record, error) {
	if err := tenant.Validate(); err != nil {
		return record{}, err
	}
	stored, err := s.space.Redis.HGet(ctx, s.space.Key(tenant, recordsKey), id).Result()
	if errors.Is(err, redis.Nil) {
		err = ErrNotFound
	}
	if err != nil {
		return record{}, fmt.Errorf("registration %.256q of tenant %q: %w", id, tenant, err)
	}
	return decode(tenant, id, stored)
}

// save writes r over what it was read from, or returns errChanged.
func (s *Store) save(ctx context.Context, r record) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	reply, err := saveScript.Run(ctx, s.space.Redis, s.tenantKeys(r.Tenant),
		r.ID, r.stored, text, r.Active, r.Order == OrderByJob || r.LatestProgress,
		"rate:"+keyspace.Escape(r.ID), int(r.Rate), MaxActive, rand.Text()[:12]).Text()
	switch {
	case err != nil:
		return fmt.Errorf("saving registration %q: %w", r.ID, err)
	case reply == "changed":
		return errChanged
	case reply == "too many":
		return ErrTooMany
	}
	return nil
}

// modify applies change to a record, and again if another writer came between.
func (s *Store) modify(ctx context.Context, tenant jobhook.Tenant, id string, change func(*record) error) (record, error) {
	for {
		r, err := s.load(ctx, tenant, id)
		if err != nil {
			return record{}, err
		}
		if err := change(&r); err != nil {
			return record{}, err
		}
		if err := s.save(ctx, r); err == nil {
			return r, nil
		} else if !errors.Is(err, errChanged) {
			return record{}, err
		}
	}
}
