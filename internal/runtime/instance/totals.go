package instance

import (
	"log/slog"
	"maps"
	"sync"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/task"
)

// totals adds up what the instance's commits counted, and logs the first of each
// kind of thing that a user would not want to miss.
type totals struct {
	plan *plan.Plan
	log  *slog.Logger

	mu      sync.Mutex
	counts  map[*plan.Node]flow.Counts
	globals map[string]*plan.Node
	commits int64
}

var warnings = map[flow.Counter]string{
	flow.SetAside:     "setting aside records that a step cannot use; `kappa dead-letters` shows them with their causes",
	flow.LateOffLog:   "records are late only because time moved on without them, so a replay may differ",
	flow.Unmatched:    "an inner join drops records that find no row; a left join would keep them",
	flow.Skipped:      "skipping bad records",
	flow.DeadLettered: "sending bad records to the dead-letter topic",
	flow.PastRetention: "stamping records that are too old for their topic with the time of writing; readers other than kappa's " +
		"find the event time in the header kappa-event-time, or raise the topic's retention.ms",
}

func newTotals(p *plan.Plan, log *slog.Logger) *totals {
	return &totals{plan: p, log: log, counts: map[*plan.Node]flow.Counts{}, globals: map[string]*plan.Node{}}
}

func (l *totals) add(c *task.Commit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.commits++
	for _, t := range c.Tasks {
		for i, node := range l.plan.Sub(t.ID.Sub).Nodes {
			total := l.counts[node]
			for counter, n := range t.Counts[i] {
				if n > 0 && total[counter] == 0 && warnings[flow.Counter(counter)] != "" {
					attrs := []any{"node", node.Name}
					if node.Sink != "" {
						attrs = append(attrs, "topic", node.Sink)
					}
					l.log.Warn(warnings[flow.Counter(counter)], attrs...)
				}
				total[counter] += n
			}
			l.counts[node] = total
		}
	}
}

// dropped counts a global table's records without a key, under a node of the topic's name.
func (l *totals) dropped(topic string, records int) {
	if records == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.globals[topic] == nil {
		l.globals[topic] = &plan.Node{Name: topic}
		l.log.Warn("a global table leaves out records that have no key, as nothing could look them up", "topic", topic)
	}
	total := l.counts[l.globals[topic]]
	total[flow.NullKeys] += int64(records)
	l.counts[l.globals[topic]] = total
}

func (l *totals) snapshot() (counts map[*plan.Node]flow.Counts, commits int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.counts), l.commits
}
