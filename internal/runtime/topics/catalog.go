// Package topics makes sure of an application's topics: that the user's exist,
// and that the internal ones exist and are fit for their job.
package topics

import (
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/outbox"
)

// ErrMissing says that a topic does not exist.
var ErrMissing = outbox.ErrMissing

// Missing returns an [ErrMissing] for the named topics.
func Missing(names ...string) error {
	return fmt.Errorf("%w: %s; create it first, as kappa creates only its internal topics", ErrMissing, strings.Join(names, ", "))
}

// Catalog remembers what the cluster has said of topics. It is safe for
// concurrent use.
type Catalog struct {
	client *kafka.Client
	// These are set before the catalog is shared.
	plan     *plan.Plan
	settings Settings
	log      *slog.Logger
	// matched has the topics that the plan's patterns took.
	matched []string

	mu    sync.Mutex
	known map[string]kafka.TopicInfo

	outputs outputs
	// missed has the topics that the last Check did not find.
	missed map[string]bool
}

// NewCatalog returns an empty catalog.
func NewCatalog(client *kafka.Client) *Catalog {
	return &Catalog{client: client, known: map[string]kafka.TopicInfo{}, outputs: newOutputs()}
}

// refresh asks the cluster, and returns the names that it does not have.
func (c *Catalog) refresh(ctx context.Context, names []string) (missing []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	found, err := c.client.DescribeTopics(ctx, names)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.known, found)
	for _, name := range names {
		if _, ok := found[name]; !ok {
			missing = append(missing, name)
		}
	}
	return missing, nil
}

func (c *Catalog) lookUp(name string) (kafka.TopicInfo, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	info, ok := c.known[name]
	return info, ok
}

// Has reports whether the topic existed when it was last asked about.
func (c *Catalog) Has(name string) bool {
	_, ok := c.lookUp(name)
	return ok
}

// A broker may not have heard yet of a topic that was created a moment ago.
const (
	missingTries = 4
	missingPause = 150 * time.Millisecond
)

// require looks the topics up, and fails if any is missing.
func (c *Catalog) require(ctx context.Context, names []string) (err error) {
	for try := 1; ; try++ {
		if names, err = c.refresh(ctx, names); len(names) == 0 {
			return err
		}
		if try == missingTries {
			return Missing(names...)
		}
		if err := retry.Sleep(ctx, missingPause); err != nil {
			return err
		}
	}
}

// retention returns the age at which the topic's records are deleted, or 0.
func retention(info kafka.TopicInfo) int64 {
	ms, err := strconv.ParseInt(info.Configs[retentionMillis], 10, 64)
	if err != nil || ms < 0 || !strings.Contains(info.Configs[cleanupPolicy], "delete") {
		return 0
	}
	return max(ms, 1)
}

// TombstoneRetention returns how long a known topic keeps tombstones at least.
func (c *Catalog) TombstoneRetention(name string) time.Duration {
	info, _ := c.lookUp(name)
	ms, err := strconv.ParseInt(info.Configs["delete.retention.ms"], 10, 64)
	if err != nil {
		return 24 * time.Hour // Kafka's default
	}
	return time.Duration(min(ms, time.Duration(1<<62).Milliseconds())) * time.Millisecond
}

// Fingerprint returns a checksum of a known topic's id, or 0 if the brokers give none.
func (c *Catalog) Fingerprint(name string) uint32 {
	info, _ := c.lookUp(name)
	return Fingerprint(info)
}

// Compacted reports that a known topic removes records only when their keys have later ones.
func (c *Catalog) Compacted(name string) bool {
	info, _ := c.lookUp(name)
	return info.Configs[cleanupPolicy] == "compact"
}

// Fingerprint is [Catalog.Fingerprint] for a topic that has been described.
func Fingerprint(info kafka.TopicInfo) uint32 {
	if info.ID == [16]byte{} {
		return 0
	}
	return max(crc32.ChecksumIEEE(info.ID[:]), 1)
}
