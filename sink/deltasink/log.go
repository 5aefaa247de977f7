package deltasink

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/serde"
)

// tableLog is the directory _delta_log of a table.
type tableLog struct {
	bucket bucket.Bucket
	dir    string
}

// snapshot is what the log amounts to at one version.
type snapshot struct {
	// version is -1 for a table that does not exist. sum is a checksum of that version's commit.
	version int64
	sum     uint32
	// listed is the highest version that the log was seen to have.
	listed       int64
	protocol     *protocol
	metadata     *metadata
	transactions map[string]*transaction
	// tail has the actions on files of each commit since the version checkpointed. The earlier ones are needed only for a checkpoint.
	checkpointed int64
	tail         [][]action
}

func (s *snapshot) apply(a action) {
	if s.protocol, s.metadata = cmp.Or(a.Protocol, s.protocol), cmp.Or(a.MetaData, s.metadata); a.Txn != nil {
		s.transactions[a.Txn.AppID] = a.Txn
	}
}

// advance applies the next commit, all of it or none.
func (s *snapshot) advance(commit []byte) error {
	var actions []action
	for lines := json.NewDecoder(bytes.NewReader(commit)); lines.More(); {
		var a action
		if err := lines.Decode(&a); err != nil {
			return fmt.Errorf("commit %d of the table's log is damaged: %w", s.version+1, err)
		}
		actions = append(actions, a)
	}
	for _, a := range actions {
		s.apply(a)
	}
	s.tail = append(s.tail, slices.DeleteFunc(actions, func(a action) bool { return a.Add == nil && a.Remove == nil }))
	s.version, s.sum = s.version+1, crc32.ChecksumIEEE(commit)
	return nil
}

// outage marks a failure of the bucket for the sink to retry.
func outage(err error) error { return fmt.Errorf("%w: %w", serde.ErrTryAgain, err) }

func (l tableLog) name(version int64, suffix string) string {
	return fmt.Sprintf("%s/%020d.%s", l.dir, version, suffix)
}

func (l tableLog) read(ctx context.Context, name string) ([]byte, error) {
	body, err := l.bucket.Get(ctx, name)
	if err != nil {
		return nil, outage(err)
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	if err != nil {
		return nil, outage(err)
	}
	return content, nil
}

// holds reports that the log still has a snapshot's last commit. Otherwise it has been cleaned up, or has gone back in
// time, and a number after that commit may be free without being the next.
func (l tableLog) holds(ctx context.Context, version int64, sum uint32) (bool, error) {
	commit, err := l.read(ctx, l.name(version, "json"))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && crc32.ChecksumIEEE(commit) == sum, err
}

// follow applies the commits after a snapshot's.
func (l tableLog) follow(ctx context.Context, s *snapshot) error {
	for {
		commit, err := l.read(ctx, l.name(s.version+1, "json"))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil {
			err = s.advance(commit)
		}
		if err != nil {
			return err
		}
	}
}

// open returns the snapshot of a checkpoint.
func (l tableLog) open(ctx context.Context, c checkpoint) (*snapshot, error) {
	s := &snapshot{version: c.version, checkpointed: c.version, listed: c.listed, transactions: map[string]*transaction{}}
	if c.version < 0 {
		return s, nil
	}
	commit, err := l.read(ctx, l.name(s.version, "json"))
	if s.sum = crc32.ChecksumIEEE(commit); err == nil || errors.Is(err, fs.ErrNotExist) {
		err = l.each(ctx, c, s.apply)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// refresh brings a snapshot up to date, or replaces it. It may be nil. One that it returns with an error is
// as far as it has come, so that a log too long for one call is read by several.
func (l tableLog) refresh(ctx context.Context, s *snapshot) (_ *snapshot, err error) {
	// A listing grows with the log, and so comes last.
	for _, find := range []func(context.Context) (checkpoint, error){l.namedCheckpoint, l.listedCheckpoint} {
		if s != nil && s.version >= 0 {
			// In this order, since a clean-up removes the oldest commits first.
			if err := l.follow(ctx, s); err != nil {
				return s, err
			}
			if held, err := l.holds(ctx, s.version, s.sum); err != nil || held && s.version >= s.listed {
				return s, err
			}
		}
		var c checkpoint
		if c, err = find(ctx); err == nil {
			s, err = l.open(ctx, c)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	if err = l.follow(ctx, s); err == nil && s.version < s.listed {
		// It may just have been cleaned up, after a newer checkpoint.
		return nil, outage(fmt.Errorf("%s is missing, and there are later versions; the log is damaged, or has only checkpoints of version 2, which are not supported", l.name(s.version+1, "json")))
	}
	return s, err
}
