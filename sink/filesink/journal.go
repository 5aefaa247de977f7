package filesink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"sync"
	"time"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/tool/sinkformat"
	"github.com/kappa/kappa/serde"
)

// abandonedAfter is when an unfinished upload is taken for a dead instance's.
const abandonedAfter = time.Hour

// journal keeps a series of commits in each of some directories.
type journal struct {
	bucket bucket.Bucket
	opened time.Time

	mu sync.Mutex
	// heads has the last commit that was seen in each directory, less the files since written.
	// So a commit with more files than one call has time for is finished by several.
	heads map[string]commit
}

type commit = sinkformat.Commit

// outage marks a failure of the bucket for the sink to retry.
func outage(err error) error { return fmt.Errorf("%w: %w", serde.ErrTryAgain, err) }

func (j *journal) head(dir string) commit {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.heads[dir]
}

func (j *journal) remember(dir string, c commit) {
	if len(c.Files) == 0 {
		c.Files = nil // frees their content
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.heads[dir] = c
}

// append makes next the commit after the one with the position from, and writes its files.
func (j *journal) append(ctx context.Context, dir, from string, next commit) error {
	head, err := j.confirm(ctx, dir, j.head(dir))
	if err == nil && (head.Position != from || len(head.Files) > 0) {
		head, err = j.settle(ctx, dir)
	}
	if err != nil {
		return err
	}
	if head.Position != from {
		return outage(errors.New("the position has moved"))
	}
	next.Number = head.Number + 1
	if err := j.bucket.Create(ctx, sinkformat.CommitName(dir, next.Number), next.Encode()); err != nil {
		return outage(err)
	}
	return j.publish(ctx, dir, next)
}

// settle returns the last commit, once its files are written.
func (j *journal) settle(ctx context.Context, dir string) (commit, error) {
	head, err := j.confirm(ctx, dir, j.head(dir))
	if err != nil {
		return commit{}, err
	}
	last, err := j.last(ctx, dir, head.Number)
	if err == nil && last == 0 {
		last, err = j.lastListed(ctx, dir)
	}
	if err == nil && last > head.Number {
		if head, err = j.read(ctx, dir, last); err == nil {
			j.sweep(ctx, dir, head)
		}
	}
	if err != nil {
		return commit{}, err
	}
	return head, j.publish(ctx, dir, head)
}

// confirm returns a commit that was seen earlier, or the zero commit if the bucket has gone back
// in time and no longer has it.
func (j *journal) confirm(ctx context.Context, dir string, seen commit) (commit, error) {
	if seen.Number == 0 {
		return seen, nil
	}
	body, err := j.bucket.Get(ctx, sinkformat.CommitName(dir, seen.Number))
	if errors.Is(err, fs.ErrNotExist) {
		return commit{}, nil
	}
	if err != nil {
		return commit{}, outage(err)
	}
	defer body.Close()
	var stored commit
	if err := json.NewDecoder(body).Decode(&stored); err != nil {
		return commit{}, outage(fmt.Errorf("reading %s: %w", sinkformat.CommitName(dir, seen.Number), err))
	}
	if stored.Position != seen.Position || len(stored.Files) > 0 && len(seen.Files) == 0 {
		return commit{}, nil
	}
	return seen, nil
}

// publish writes a commit's files, and then drops their content from it.
func (j *journal) publish(ctx context.Context, dir string, c commit) error {
	defer func() { j.remember(dir, c) }()
	for len(c.Files) > 0 {
		if err := j.bucket.Put(ctx, c.Files[0].Name, bytes.NewReader(c.Files[0].Content)); err != nil {
			return outage(err)
		}
		if len(c.Files) == 1 {
			if err := j.bucket.Put(ctx, sinkformat.CommitName(dir, c.Number), bytes.NewReader(commit{Position: c.Position, Written: c.Written}.Encode())); err != nil {
				return outage(err)
			}
		}
		c.Files = c.Files[1:]
	}
	return nil
}

// last returns the number of the last commit, given one that exists or 0. Numbers have no gaps,
// so it strides ahead and then bisects, where a listing would grow with the sink's age.
func (j *journal) last(ctx context.Context, dir string, known int64) (int64, error) {
	for stride, striding := int64(1), true; stride > 0; {
		body, err := j.bucket.Get(ctx, sinkformat.CommitName(dir, known+stride))
		switch {
		case err == nil:
			known += stride
			_ = body.Close()
		case errors.Is(err, fs.ErrNotExist):
			striding = false
		default:
			return 0, outage(err)
		}
		if striding {
			stride *= 2
		} else {
			stride /= 2
		}
	}
	return known, nil
}

// lastListed keeps a series whose oldest commits a bucket's rules have expired from being taken
// for a new one, which would write every record again.
func (j *journal) lastListed(ctx context.Context, dir string) (last int64, _ error) {
	objects, err := j.bucket.List(ctx, dir)
	if err != nil {
		return 0, outage(err)
	}
	for _, o := range objects {
		if number, err := strconv.ParseInt(path.Base(o.Name), 10, 64); err == nil {
			last = max(last, number)
		}
	}
	return last, nil
}

func (j *journal) read(ctx context.Context, dir string, number int64) (commit, error) {
	name := sinkformat.CommitName(dir, number)
	body, err := j.bucket.Get(ctx, name)
	if err != nil {
		return commit{}, outage(err)
	}
	defer body.Close()
	stored, err := io.ReadAll(body)
	if err != nil {
		return commit{}, outage(err)
	}
	c, err := sinkformat.DecodeCommit(stored)
	if err != nil {
		return commit{}, fmt.Errorf("filesink: %s: %w", name, err)
	}
	c.Number = number
	return c, nil
}

// sweep removes the unfinished uploads that the writer of a commit may have left. Readers do not
// see those, so a failure is no reason to stop.
func (j *journal) sweep(ctx context.Context, dir string, c commit) {
	before := time.Now().Add(-abandonedAfter)
	if before.Before(j.opened) {
		before = j.opened
	}
	// It must leave time for the files.
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/4)
		defer cancel()
	}
	_ = j.bucket.Sweep(ctx, dir, before)
	for _, f := range c.Files {
		_ = j.bucket.Sweep(ctx, path.Dir(f.Name), before)
	}
}
