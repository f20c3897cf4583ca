package keyspace

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/jobhook/jobhook"
)

// PageSize is how much one step of a long job asks of Redis, which keeps any
// one command to about a millisecond.
const PageSize = 500

// Primary returns a client of the one server that holds shard.
func (s *Space) Primary(ctx context.Context, shard Shard) (redis.UniversalClient, error) {
	if cluster, ok := s.Redis.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, shard.Key(""))
	}
	return s.Redis, nil
}

// Pages follows a SCAN, SSCAN, HSCAN or ZSCAN to its end, and yields the pages
// that hold something. An element may come twice.
func Pages(scan func(cursor uint64) *redis.ScanCmd) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		for cursor := uint64(0); ; {
			page, next, err := scan(cursor).Result()
			if err != nil {
				yield(nil, fmt.Errorf("scanning Redis: %w", err))
				return
			}
			if len(page) > 0 && !yield(page, nil) || next == 0 {
				return
			}
			cursor = next
		}
	}
}

// Scan yields, in pages, the keys of shard that match pattern.
func (s *Space) Scan(ctx context.Context, shard Shard, pattern string) iter.Seq2[[]string, error] {
	return Pages(func(cursor uint64) *redis.ScanCmd {
		primary, err := s.Primary(ctx, shard)
		if err != nil {
			return redis.NewScanCmdResult(nil, 0, err)
		}
		return primary.Scan(ctx, cursor, pattern, PageSize)
	})
}

// TenantsWith yields every tenant that has a key of that name, perhaps twice.
// It walks all of Redis, so it is for rare work.
func (s *Space) TenantsWith(ctx context.Context, name string) iter.Seq2[jobhook.Tenant, error] {
	return func(yield func(jobhook.Tenant, error) bool) {
		for _, shard := range s.Shards {
			for keys, err := range s.Scan(ctx, shard, shard.Key("t:*:"+name)) {
				if err != nil {
					yield("", err)
					return
				}
				for _, key := range keys {
					tenant, rest, _ := strings.Cut(strings.TrimPrefix(key, shard.Key("t:")), ":")
					if rest == name && !yield(jobhook.Tenant(Unescape(tenant)), nil) {
						return
					}
				}
			}
		}
	}
}

// Erase deletes every key of tenant. What a store keeps about the tenant in a
// shard's or a global key is that store's to remove.
func (s *Space) Erase(ctx context.Context, tenant jobhook.Tenant) error {
	for keys, err := range s.Scan(ctx, s.Shard(tenant), s.Key(tenant, "*")) {
		if err == nil {
			err = s.Redis.Unlink(ctx, keys...).Err()
		}
		if err != nil {
			return fmt.Errorf("erasing the tenant's keys: %w", err)
		}
	}
	return nil
}

// RemoveMatching removes from the sorted set at key the members that match pattern.
func (s *Space) RemoveMatching(ctx context.Context, key, pattern string) error {
	scan := func(cursor uint64) *redis.ScanCmd { return s.Redis.ZScan(ctx, key, cursor, pattern, PageSize) }
	for page, err := range Pages(scan) {
		if err != nil {
			return err
		}
		var members []string
		for i := 0; i < len(page); i += 2 { // each member is followed by its score
			members = append(members, page[i])
		}
		if err := s.Redis.ZRem(ctx, key, members).Err(); err != nil {
			return fmt.Errorf("removing from %s: %w", key, err)
		}
	}
	return nil
}
