package consume

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// TombstoneLife returns how long a topic keeps a tombstone at least, or 0 if it is not compacted.
// Without the right to read its settings, it assumes Kafka's default.
func TombstoneLife(info kafka.TopicInfo) time.Duration {
	if policy, known := info.Configs["cleanup.policy"]; known && !strings.Contains(policy, "compact") {
		return 0
	}
	millis, err := strconv.ParseInt(info.Configs["delete.retention.ms"], 10, 64)
	if err != nil {
		return 24 * time.Hour
	}
	return time.Duration(min(max(millis, 1), time.Duration(1<<62).Milliseconds())) * time.Millisecond
}

// Tombstones notices when compaction may have removed a tombstone that a reader has not read.
//
// A tombstone outlasts its key's values by Life. So none that matters is gone until that
// long after the reader began, or after the unread part of the log was seen to lack nothing.
type Tombstones struct {
	Client    *kafka.Client
	Partition wire.Partition
	// Life is 0 if there is nothing to notice. Pause is the least time between two readings of the log.
	Life, Pause time.Duration

	scanned time.Time
}

// Check fails with an error that wraps lost if that may have happened from next on. Otherwise it may renew
// checked, which is in Unix milliseconds, and 0 at first.
func (t *Tombstones) Check(ctx context.Context, next int64, checked *int64, lost error) error {
	if t.Life == 0 {
		return nil
	}
	now := time.Now()
	if *checked == 0 {
		*checked = now.UnixMilli()
	}
	age, pause := now.Sub(time.UnixMilli(*checked)), max(t.Life/4, t.Pause)
	if age < pause || now.Sub(t.scanned) < pause {
		return nil
	}
	t.scanned = now
	intact, err := t.Client.Intact(ctx, t.Partition, next)
	switch {
	case errors.Is(err, kafka.ErrOffsetOutOfRange):
		// The reader meets that too.
	case err != nil:
		return err
	case intact:
		*checked = now.UnixMilli()
	case age > t.Life:
		return fmt.Errorf("%w: compaction has removed records of %v that had not been read, and the reader has been behind for %v, longer than the topic's "+
			"delete.retention.ms, so deleted rows may remain", lost, t.Partition, age.Round(time.Second))
	}
	return nil
}
