// Package keyspace decides where things live in Redis.
//
// Tenants are spread over shards. A shard is one asynq queue, and everything
// of its tenants carries that queue's hash tag, so that on a Cluster one script
// can move a task and write its tenant's records together:
//
//	jobhook:<name>                     one for the whole installation
//	jobhook:{<queue>}:<name>           one for each shard
//	jobhook:{<queue>}:t:<tenant>:<name>
package keyspace

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/jobhook/jobhook"
	"github.com/jobhook/jobhook/internal/redisconn"
)

// Format is the version of what this program stores. It opens no later one.
const Format = 1

// shards lists the shards of a Cluster, and a single Redis uses the first. The
// names hash to one slot in each twelfth of the slot range, so that 2, 3, 4, 6
// or 12 primaries get equal shares. Stored data depends on this order.
var shards = []Shard{
	"jobhook", "jobhook-1", "jobhook-2", "jobhook-3", "jobhook-4", "jobhook-10",
	"jobhook-12", "jobhook-13", "jobhook-63", "jobhook-64", "jobhook-65", "jobhook-66",
}

// A Shard is a share of the tenants, and the name of its asynq queue.
type Shard string

// Key returns the shard's own key of that name.
func (s Shard) Key(name string) string { return "jobhook:{" + string(s) + "}:" + name }

// GlobalKey returns the installation's key of that name.
func GlobalKey(name string) string { return "jobhook:" + name }

// A Space is a Redis that was found fit for jobhook, and its division into shards.
type Space struct {
	Redis  redis.UniversalClient
	Shards []Shard
}

// Open checks that client's servers will keep what is stored and that their
// format is known, and learns the number of shards. The first caller stores it.
func Open(ctx context.Context, client redis.UniversalClient) (*Space, error) {
	servers, err := redisconn.Servers(ctx, client)
	if err != nil {
		return nil, err
	}
	_, clustered := client.(*redis.ClusterClient)
	for _, server := range servers {
		if server.Clustered && !clustered {
			return nil, errors.New("this Redis is a Cluster; connect with a redis+cluster:// URL")
		}
		if err := server.Unfit(); err != nil {
			return nil, err
		}
	}
	count := 1
	if clustered {
		count = len(shards)
	}
	if count, err = agree(ctx, client, count); err != nil {
		return nil, err
	}
	return &Space{Redis: client, Shards: shards[:count]}, nil
}

// Confirm checks that Redis still holds the format and shards that Open found,
// and stores them again if it has lost its data since.
func (s *Space) Confirm(ctx context.Context) error {
	count, err := agree(ctx, s.Redis, len(s.Shards))
	if err == nil && count != len(s.Shards) {
		return fmt.Errorf("the number of shards in Redis changed from %d to %d; restart this program", len(s.Shards), count)
	}
	return err
}

// agree returns the stored number of shards, after storing proposed if there is
// none. It reads before it writes, so that it works on a full Redis.
func agree(ctx context.Context, client redis.Cmdable, proposed int) (int, error) {
	key := GlobalKey("meta")
	meta, err := client.HGetAll(ctx, key).Result()
	if err == nil && len(meta) == 0 {
		tx := client.TxPipeline()
		tx.HSetNX(ctx, key, "format", Format)
		tx.HSetNX(ctx, key, "shards", proposed)
		stored := tx.HGetAll(ctx, key)
		_, err = tx.Exec(ctx)
		meta = stored.Val()
	}
	if err != nil {
		return 0, fmt.Errorf("opening %s in Redis: %w", key, err)
	}
	if format, _ := strconv.Atoi(meta["format"]); format > Format {
		return 0, fmt.Errorf("this Redis holds jobhook data in format %d, and this program knows format %d; upgrade it", format, Format)
	}
	count, err := strconv.Atoi(meta["shards"])
	if err != nil || count < 1 || count > len(shards) {
		return 0, fmt.Errorf("%s in Redis is damaged: it gives %q shards; restore it from a backup", key, meta["shards"])
	}
	return count, nil
}

// Shard returns the shard that holds everything of tenant.
func (s *Space) Shard(tenant jobhook.Tenant) Shard {
	h := fnv.New32a()
	_, _ = h.Write([]byte(tenant))
	return s.Shards[h.Sum32()%uint32(len(s.Shards))]
}

// Key returns the tenant's key of that name. An id inside name must have been
// through [Escape].
func (s *Space) Key(tenant jobhook.Tenant, name string) string {
	return s.Shard(tenant).Key("t:" + Escape(string(tenant)) + ":" + name)
}

// RulesKey returns the one key that two stores share. The registry writes this
// hash, and the queue's scripts obey it:
//
//	version        changes whenever a registration does
//	ordered        present while any endpoint needs each job's events in order
//	rate:<id>      requests per second, by escaped registration id
func (s *Space) RulesKey(tenant jobhook.Tenant) string { return s.Key(tenant, "rules") }
