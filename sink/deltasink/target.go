package deltasink

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/sink/internal/parquetrow"
)

// Config says which table is written.
type Config struct {
	// Table is its directory in the bucket. If there is no table yet, the first batch creates it. Default: the bucket's root.
	Table string
	// PartitionBy names the row's columns by whose values the files are divided. They must be those of a table that exists.
	PartitionBy []string
	// Logger is warned of checkpoints that fail. Default: slog.Default.
	Logger *slog.Logger
}

// New returns a target that appends a row for each record. Row and row are as for parquetfile.Format. It makes no request.
//
// The table must have a column of the same name and type for each field, and may have further ones that can be null.
// Each batch is a commit, so raise sink.Options.BatchBytes and BatchWait. Every failure of the bucket is retried.
func New[K, V, Row any](b bucket.Bucket, row func(sink.Record[K, V]) (Row, bool), cfg Config) (sink.Target[K, V], error) {
	t := &target[K, V, Row]{
		dir: cmp.Or(strings.TrimSuffix(cfg.Table, "/"), "."), partitionBy: append([]string{}, cfg.PartitionBy...),
		logger: cmp.Or(cfg.Logger, slog.Default()), turn: make(chan struct{}, 1),
	}
	t.log = tableLog{b, path.Join(t.dir, "_delta_log")}
	var err error
	if t.encoder, err = parquetrow.New(row, nil); err == nil {
		t.row, err = typeOf(t.encoder.Schema)
	}
	if err == nil {
		t.partitions, err = partitionColumns(t.encoder.Schema, t.row, cfg.PartitionBy)
	}
	if b == nil || row == nil {
		err = errors.Join(err, errors.New("the bucket or the function is nil"))
	}
	if !fs.ValidPath(t.dir) {
		err = errors.Join(err, fmt.Errorf(`Config.Table is %q; give a relative path such as "tables/orders"`, cfg.Table))
	}
	if err != nil {
		return nil, fmt.Errorf("deltasink: %w", err)
	}
	return t, nil
}

type target[K, V, Row any] struct {
	log         tableLog
	dir         string
	encoder     *parquetrow.Encoder[K, V, Row]
	row         dataType
	partitionBy []string
	partitions  []partitionColumn
	logger      *slog.Logger

	// turn is a lock that can be waited for with a context. It guards the rest. latest may be nil.
	turn    chan struct{}
	latest  *snapshot
	retryAt int64
}

// Appends implements [sink.Appender].
func (*target[K, V, Row]) Appends() bool { return true }

// inTurn has an instance's partitions use the log one at a time, since they would only take each other's numbers.
func (t *target[K, V, Row]) inTurn(ctx context.Context, do func() error) error {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
		return do()
	case <-ctx.Done():
		return outage(ctx.Err())
	}
}

// refresh brings the snapshot up to date, and returns an owner's position.
func (t *target[K, V, Row]) refresh(ctx context.Context, owner string) (at position, err error) {
	if t.latest, err = t.log.refresh(ctx, t.latest); err == nil {
		err = t.check(t.latest)
	}
	if err != nil {
		return at, err
	}
	return positionIn(t.latest.transactions, owner)
}

// check fails if the table does not take the sink's rows.
func (t *target[K, V, Row]) check(s *snapshot) error {
	if s.version < 0 {
		return nil
	}
	if s.protocol == nil || s.metadata == nil {
		return fmt.Errorf("%s has no protocol or no metadata, so it is no Delta table's log", t.log.dir)
	}
	var table dataType
	err := s.protocol.check(s.metadata)
	if err == nil {
		err = json.Unmarshal([]byte(s.metadata.SchemaString), &table)
	}
	if err == nil {
		err = table.takes(t.row)
	}
	if !slices.Equal(s.metadata.PartitionColumns, t.partitionBy) {
		err = errors.Join(err, fmt.Errorf("it is partitioned by %q; give those as Config.PartitionBy", s.metadata.PartitionColumns))
	}
	if err != nil {
		return fmt.Errorf("the Delta table %s: %w", t.dir, err)
	}
	return nil
}

func (t *target[K, V, Row]) Position(ctx context.Context, sinkName string, partition int32) (stored string, _ error) {
	err := t.inTurn(ctx, func() error {
		at, err := t.refresh(ctx, owner(sinkName, partition))
		stored = at.String()
		return err
	})
	return stored, err
}

func (t *target[K, V, Row]) Write(ctx context.Context, b sink.Batch[K, V]) error {
	parts, err := t.divide(b.Records)
	if err != nil {
		return err
	}
	adds := make([]action, len(parts))
	uploads, limited := errgroup.WithContext(ctx)
	uploads.SetLimit(8)
	for i, p := range parts {
		uploads.Go(func() (err error) {
			adds[i], err = t.upload(limited, p)
			return err
		})
	}
	if err := uploads.Wait(); err != nil {
		return err
	}
	return t.inTurn(ctx, func() (err error) {
		for err = fs.ErrExist; errors.Is(err, fs.ErrExist); {
			err = t.commit(ctx, b, adds)
		}
		// One that fails is tried again after a tenth of the interval.
		if s := t.latest; err == nil && s.version/s.metadata.interval() > max(s.checkpointed, 0)/s.metadata.interval() && s.version >= t.retryAt {
			if err := t.log.checkpoint(ctx, s); err != nil {
				t.retryAt = s.version + s.metadata.interval()/10
				t.logger.Warn("could not write a checkpoint of the Delta table, so its readers have more of its log to read", "table", t.dir, "error", err)
			}
		}
		return err
	})
}

// commit fails with [fs.ErrExist] if another writer has come first.
func (t *target[K, V, Row]) commit(ctx context.Context, b sink.Batch[K, V], adds []action) error {
	at, err := t.refresh(ctx, owner(b.Sink, b.Partition))
	if err != nil {
		return err
	}
	if at.String() != b.From {
		return outage(errors.New("the position has moved"))
	}
	s, now := t.latest, time.Now().UnixMilli()
	actions := []action{{CommitInfo: &commitInfo{
		Timestamp: now, Operation: "STREAMING UPDATE", OperationParameters: map[string]string{"outputMode": "Append"},
		IsBlindAppend: true, EngineInfo: "kappa", TxnID: uuid.NewString(),
	}}}
	if s.version < 0 {
		schema, _ := json.Marshal(t.row.relaxed()) // it has nothing that could fail
		actions = append(actions, action{Protocol: &protocol{MinReaderVersion: 1, MinWriterVersion: 2}}, action{MetaData: &metadata{
			ID: uuid.NewString(), Format: fileFormat{"parquet", map[string]string{}}, SchemaString: string(schema),
			PartitionColumns: t.partitionBy, Configuration: map[string]string{}, CreatedTime: &now,
		}})
	}
	var content bytes.Buffer
	for _, a := range slices.Concat(actions, []action{{Txn: at.next(b.To).transaction(owner(b.Sink, b.Partition), now)}}, adds) {
		if err := json.NewEncoder(&content).Encode(a); err != nil {
			return err
		}
	}
	if err := t.log.bucket.Create(ctx, t.log.name(s.version+1, "json"), content.Bytes()); err != nil {
		return outage(err)
	}
	// After a long freeze, the number may have been free because the log was cleaned up. No reader sees such a commit.
	if s.version >= 0 {
		if held, err := t.log.holds(ctx, s.version, s.sum); !held {
			t.latest = nil
			return cmp.Or(err, outage(errors.New("the log has been cleaned up during the commit")))
		}
	}
	return s.advance(content.Bytes())
}
