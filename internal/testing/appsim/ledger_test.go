package appsim

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/internal/testing/appsim/job"
)

var outputs = []string{job.Copies, job.Arrivals, job.Totals, job.Windows, job.Tipped}

type shopWindow struct{ shop, start int64 }

// ledger works out with plain loops what the job owes, and strikes off what it has written.
type ledger struct {
	// uncopied has each partition's sales in order. unarrived has each shop's from each partition.
	uncopied  map[int32][]job.Sale
	unarrived map[[2]int64][]job.Sale
	// sums has, for each topic of totals, what each shop's has to become, and written the last that was.
	sums, written map[string]map[int64]int64
	// unclosed has the windows that have not been written. newest has each partition's latest event time.
	unclosed map[shopWindow]int64
	newest   []int64
	// next is how far each output has been read, and read how many records that has brought.
	read int
	next map[string]int64
}

func newLedger(partitions int32) *ledger {
	return &ledger{
		uncopied: map[int32][]job.Sale{}, unarrived: map[[2]int64][]job.Sale{},
		sums: map[string]map[int64]int64{job.Totals: {}, job.Tipped: {}}, written: map[string]map[int64]int64{job.Totals: {}, job.Tipped: {}},
		unclosed: map[shopWindow]int64{},
		newest:   make([]int64, partitions), next: map[string]int64{},
	}
}

func route(s job.Sale) [2]int64 { return [2]int64{int64(s.Partition), s.Shop} }

func (l *ledger) expect(s job.Sale) {
	l.uncopied[s.Partition] = append(l.uncopied[s.Partition], s)
	l.unarrived[route(s)] = append(l.unarrived[route(s)], s)
	l.unclosed[shopWindow{s.Shop, s.At - s.At%job.WindowSize.Milliseconds()}] += s.Amount
	l.newest[s.Partition] = s.At
}

// audit reads what has been committed since the last call, and returns an error for the first record that is wrong.
func (l *ledger) audit(c *cluster) error {
	for _, topic := range outputs {
		records, next, err := c.read(topic, l.next[topic])
		if err != nil {
			return fmt.Errorf("reading %s: %w", topic, err)
		}
		l.next[topic], l.read = next, l.read+len(records)
		for _, r := range records {
			if err := l.strike(topic, r); err != nil {
				return fmt.Errorf("wrong output in %s at offset %d: %w", topic, r.Offset, err)
			}
		}
	}
	return nil
}

func (l *ledger) strike(topic string, r *kgo.Record) error {
	shop := int64(binary.BigEndian.Uint64(r.Key))
	switch topic {
	case job.Copies:
		s := job.Parse(string(r.Value))
		return takeFirst(l.uncopied, s.Partition, s)
	case job.Arrivals:
		s := job.Parse(string(r.Value))
		l.sums[job.Totals][shop] += s.Amount
		return takeFirst(l.unarrived, route(s), s)
	case job.Totals, job.Tipped:
		total := int64(binary.BigEndian.Uint64(r.Value))
		// The cache may pass over totals. Amounts are positive, so each is greater than the last.
		if total <= l.written[topic][shop] {
			return fmt.Errorf("shop %d has the total %d after %d", shop, total, l.written[topic][shop])
		}
		l.written[topic][shop] = total
		return nil
	default:
		w, sum := shopWindow{shop: shop}, int64(0)
		if _, err := fmt.Sscan(string(r.Value), &w.start, &sum); err != nil {
			return err
		}
		if want := l.unclosed[w]; want != sum {
			return fmt.Errorf("window %v has the sum %d, where %d is owed", w, sum, want)
		}
		delete(l.unclosed, w)
		return nil
	}
}

func takeFirst[K comparable](queues map[K][]job.Sale, key K, got job.Sale) error {
	queue := queues[key]
	switch {
	case len(queue) == 0 || got.ID < queue[0].ID:
		return fmt.Errorf("sale %q is doubled, or from before the start", got)
	case got != queue[0]:
		return fmt.Errorf("sale %q is lost: %q came in its place", queue[0], got)
	}
	queues[key] = queue[1:]
	return nil
}

// owed names something that the job has yet to write, or is empty.
func (l *ledger) owed() string {
	for _, queue := range l.uncopied {
		if len(queue) > 0 {
			return fmt.Sprintf("sale %q has not been copied", queue[0])
		}
	}
	for _, queue := range l.unarrived {
		if len(queue) > 0 {
			return fmt.Sprintf("sale %q has not come through the repartition", queue[0])
		}
	}
	for topic, sums := range l.sums {
		for shop, sum := range sums {
			if l.written[topic][shop] != sum {
				return fmt.Sprintf("shop %d has %d in %s, and not %d", shop, l.written[topic][shop], topic, sum)
			}
		}
	}
	for w := range l.unclosed {
		if w.start+job.WindowSize.Milliseconds() < slices.Min(l.newest) {
			return fmt.Sprintf("window %v has not closed", w)
		}
	}
	return ""
}
