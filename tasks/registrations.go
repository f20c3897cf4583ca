package tasks

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/jobhook/jobhook"
	"github.com/jobhook/jobhook/registry"
)

// maxCached bounds the cache at about 15 MiB of registrations.
const maxCached = 30_000

// A registrationCache spares reading and unsealing a registration for every
// task. It is never stale: a task comes with the version that its tenant's
// registrations had as its turn began, and any other version is a miss.
type registrationCache struct {
	store   *registry.Store
	loading singleflight.Group

	mu      sync.RWMutex
	tenants map[jobhook.Tenant]cachedTenant
	size    int
}

type cachedTenant struct {
	version string
	active  []registry.Registration
}

func (c cachedTenant) size() int { return len(c.active) + 1 }

func newRegistrationCache(store *registry.Store) *registrationCache {
	return &registrationCache{store: store, tenants: map[jobhook.Tenant]cachedTenant{}}
}

// active returns the tenant's active registrations, ordered by id.
func (c *registrationCache) active(ctx context.Context, tenant jobhook.Tenant, version string) ([]registry.Registration, error) {
	if version == "" {
		return nil, nil
	}
	c.mu.RLock()
	cached := c.tenants[tenant]
	c.mu.RUnlock()
	if cached.version == version {
		return cached.active, nil
	}
	loaded, err, _ := c.loading.Do(version+string(tenant), func() (any, error) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		active, err := c.store.Active(ctx, tenant)
		if err == nil {
			c.put(tenant, cachedTenant{version, active})
		}
		return active, err
	})
	active, _ := loaded.([]registry.Registration)
	return active, err
}

// find returns the registration if it is active, and otherwise an inactive one
// that has its name and nothing else.
func (c *registrationCache) find(ctx context.Context, tenant jobhook.Tenant, version, id string) (registry.Registration, error) {
	active, err := c.active(ctx, tenant, version)
	i, found := slices.BinarySearchFunc(active, id, func(r registry.Registration, id string) int { return strings.Compare(r.ID, id) })
	if !found {
		return registry.Registration{Tenant: tenant, ID: id}, err
	}
	return active[i], nil
}

func (c *registrationCache) put(tenant jobhook.Tenant, entry cachedTenant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.tenants[tenant]; ok {
		c.size -= old.size()
		delete(c.tenants, tenant)
	}
	for victim, old := range c.tenants { // in random order
		if c.size+entry.size() <= maxCached {
			break
		}
		c.size -= old.size()
		delete(c.tenants, victim)
	}
	c.tenants[tenant] = entry
	c.size += entry.size()
}
