package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/request"
	"github.com/kappa/kappa/processor"
)

// The prefixes of the keys in this file.
const (
	PausePrefix    = "pause/"
	ExportPrefix   = "export/"
	BatchPrefix    = "request/"
	AlteredPrefix  = "altered/"
	redrivenPrefix = "redriven/"
)

// present is the value of a key that says all by itself.
var present = []byte(`{"version":1}`)

// Pause returns the record that pauses a source, or with [request.Everything] all.
func Pause(source string) Record { return Record{PausePrefix + source, present} }

// Paused returns what the log's pauses name.
func (l Log) Paused() (sources []string) {
	for _, r := range l {
		if source, ok := strings.CutPrefix(r.Key, PausePrefix); ok {
			sources = append(sources, source)
		}
	}
	return sources
}

// ExportLease is how long an export's pause outlives the last change of its record.
const ExportLease = lease

// Export returns the record that pauses all sources for an export. Its writer counts beat up, and instances delete a
// record that has stood still for the [ExportLease].
func Export(token string, beat int) Record {
	return Record{ExportPrefix + token, []byte(strconv.Itoa(beat))}
}

type skip struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Skip returns the record that has a record set aside unread. It goes with the topic, and at a reset.
func Skip(p processor.Position) Record {
	return encode(fmt.Sprintf("%sskip/%d/%d", topicPrefix(p.Topic), p.Partition, p.Offset), &skip{p.Topic, p.Partition, p.Offset})
}

// Batch is the requests of one command. Only those that a batch lists count, so that a command which is
// interrupted while it writes them has no effect.
type Batch struct {
	Ranges []request.Range `json:"ranges"`
	// Digest is equal for commands that ask for the same.
	Digest string `json:"digest"`
	// Left says that its command does not wait for it, and leaves it to the instances to delete.
	Left bool `json:"left,omitempty"`
	// SetAside has where that topic ended before, since requests that are refused go there.
	SetAside Offsets `json:"setAside,omitempty"`
	// Erase is set for one that erases a key.
	Erase *Erase `json:"erase,omitempty"`
	// Redriven has, for one of letters, how far their topic has now been redriven.
	Redriven *Redriven `json:"redriven,omitempty"`
}

// End returns the offset after its last request.
func (b *Batch) End() int64 { return b.Ranges[len(b.Ranges)-1].To }

// Key returns its own in the control topic.
func (b *Batch) Key() string { return fmt.Sprint(BatchPrefix, b.End()) }

// Record returns it as it is stored.
func (b *Batch) Record() Record { return encode(b.Key(), b) }

// Done reports whether all its requests have been carried out.
func (b *Batch) Done(board progress.Board) bool {
	return !slices.ContainsFunc(b.Ranges, func(r request.Range) bool { return !r.Done(board) })
}

// Batches returns them in the order of their requests.
func (l Log) Batches() ([]*Batch, error) {
	batches, err := decodeAll[Batch](l, func(key string) bool { return strings.HasPrefix(key, BatchPrefix) })
	batches = slices.DeleteFunc(batches, func(b *Batch) bool { return len(b.Ranges) == 0 })
	slices.SortFunc(batches, func(a, b *Batch) int { return cmp.Compare(a.End(), b.End()) })
	return batches, err
}

// Retire deletes a batch, and its requests unless earlier ones are still needed.
func Retire(ctx context.Context, client *kafka.Client, app string, b *Batch) error {
	records := []Record{{Key: b.Key()}}
	log, err := Read(ctx, client, app)
	if err != nil {
		return err
	}
	if r := b.Redriven; r != nil {
		known := *r
		if known.Next, err = log.Redriven(known); err != nil {
			return err
		}
		records = append([]Record{known.Record()}, records...)
	}
	batches, err := log.Batches()
	if err == nil {
		err = Write(ctx, client, app, records...)
	}
	if err != nil || len(batches) > 0 && batches[0].End() < b.End() {
		return err
	}
	return client.DeleteRecords(ctx, map[wire.Partition]int64{{Topic: request.Topic(app)}: b.End()})
}

// Redriven says how far a partition of letters has been put back in.
type Redriven struct {
	Topic string `json:"topic"`
	Index int32  `json:"partition"`
	// Fingerprint is a checksum of the topic's id, or 0.
	Fingerprint uint32 `json:"fingerprint,omitempty"`
	// Skipped says that it is about the records which were passed over, and otherwise it is about all the others.
	Skipped bool  `json:"skipped,omitempty"`
	Next    int64 `json:"next"`
}

// Partition returns the one that it is about.
func (r *Redriven) Partition() wire.Partition { return wire.Partition{Topic: r.Topic, Index: r.Index} }

// Record returns it as it is stored.
func (r *Redriven) Record() Record { return encode(r.key(), r) }

func (r *Redriven) key() string {
	if r.Skipped {
		return redrivenPrefix + r.Partition().String() + "/skipped"
	}
	return redrivenPrefix + r.Partition().String()
}

// Redriven returns the offset of the first of such letters that may still be put back in.
func (l Log) Redriven(like Redriven) (next int64, _ error) {
	key := like.key()
	stored, storedErr := decode[Redriven](key, l.Get(key))
	batches, err := l.Batches()
	for _, b := range append(batches, &Batch{Redriven: stored}) {
		if r := b.Redriven; r != nil && r.key() == key && (r.Fingerprint == like.Fingerprint || r.Fingerprint == 0 || like.Fingerprint == 0) {
			next = max(next, r.Next)
		}
	}
	return next, cmp.Or(storedErr, err)
}

// Altered returns the record which says that a store, by its durable name, is not what its history alone would
// make it. [request.Everything] stands for all.
func Altered(store string) Record { return Record{AlteredPrefix + store, present} }

// Altered reports whether the log says so of a store.
func (l Log) Altered(store string) bool {
	return l.Get(AlteredPrefix+store) != nil || l.Get(AlteredPrefix+request.Everything) != nil || l.Get(ImportedKey) != nil
}

// Steering returns all that the log asks of the tasks, but for a backfill's pause.
func (l Log) Steering() (*request.Steering, error) {
	s := &request.Steering{Paused: map[string]bool{}, Skips: map[flow.Position]bool{}, Requests: map[wire.Partition][]request.Range{}}
	s.Exporting = len(l.Deletes(ExportPrefix)) > 0
	for _, source := range l.Paused() {
		s.Paused[source] = true
	}
	skips, skipsErr := decodeAll[skip](l, func(key string) bool {
		return strings.HasPrefix(key, ReadPrefix) && strings.Contains(key[len(ReadPrefix):], "/skip/")
	})
	for _, at := range skips {
		s.Skips[flow.Position{Topic: flow.TopicID(at.Topic), Partition: at.Partition, Offset: at.Offset}] = true
	}
	batches, err := l.Batches()
	for _, b := range batches {
		for _, r := range b.Ranges {
			s.Requests[r.Input()] = append(s.Requests[r.Input()], r)
		}
	}
	return s, cmp.Or(skipsErr, err)
}

func decodeAll[T any](l Log, wanted func(key string) bool) (all []*T, _ error) {
	for _, r := range l {
		if wanted(r.Key) {
			v, err := decode[T](r.Key, r.Value)
			if err != nil {
				return nil, err
			}
			all = append(all, v)
		}
	}
	return all, nil
}
