package redisconn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// A Server is what one primary reports of itself. A managed Redis may hide any
// of it, which leaves the zero value.
type Server struct {
	Addr       string // set on a Cluster only
	Version    string
	Clustered  bool
	Eviction   string // maxmemory-policy
	UsedMemory int64
	MaxMemory  int64  // 0 when there is no limit
	AppendOnly string // "1" or "0"
	Replicas   int
}

// Fullness returns the share of maxmemory in use, or 0 without a known limit.
func (s Server) Fullness() float64 {
	if s.MaxMemory == 0 {
		return 0
	}
	return float64(s.UsedMemory) / float64(s.MaxMemory)
}

// Unfit says why jobhook cannot keep its promises on s, or returns nil.
func (s Server) Unfit() error {
	var major, minor int
	if _, err := fmt.Sscanf(s.Version, "%d.%d", &major, &minor); err == nil && (major < 6 || major == 6 && minor < 2) {
		return fmt.Errorf("this Redis is version %s; upgrade it to 6.2 or later", s.Version)
	}
	if s.Eviction != "" && s.Eviction != "noeviction" {
		return fmt.Errorf("this Redis has maxmemory-policy %s, which would drop events without a word; "+
			"run `redis-cli config set maxmemory-policy noeviction`, and put the same in its configuration", s.Eviction)
	}
	return nil
}

// Servers describes every primary behind client. It reads INFO and never
// CONFIG, which managed services tend to hide.
func Servers(ctx context.Context, client redis.UniversalClient) ([]Server, error) {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		s, err := describe(ctx, client)
		return []Server{s}, err
	}
	var mu sync.Mutex
	var servers []Server
	err := cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		s, err := describe(ctx, node)
		s.Addr = node.Options().Addr
		mu.Lock()
		defer mu.Unlock()
		servers = append(servers, s)
		return err
	})
	slices.SortFunc(servers, func(a, b Server) int { return strings.Compare(a.Addr, b.Addr) })
	return servers, err
}

func describe(ctx context.Context, node redis.Cmdable) (Server, error) {
	info, err := node.Info(ctx).Result()
	if _, refused := errors.AsType[redis.Error](err); err != nil && !refused {
		return Server{}, fmt.Errorf("reading INFO from Redis: %w", err)
	}
	var s Server
	for line := range strings.Lines(info) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		switch name {
		case "redis_version":
			s.Version = value
		case "cluster_enabled":
			s.Clustered = value == "1"
		case "maxmemory_policy":
			s.Eviction = value
		case "used_memory":
			s.UsedMemory, _ = strconv.ParseInt(value, 10, 64)
		case "maxmemory":
			s.MaxMemory, _ = strconv.ParseInt(value, 10, 64)
		case "connected_slaves":
			s.Replicas, _ = strconv.Atoi(value)
		case "aof_enabled":
			s.AppendOnly = value
		}
	}
	return s, nil
}
