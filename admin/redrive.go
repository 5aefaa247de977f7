package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/task/request"
	"github.com/kappa/kappa/internal/task/rows"
)

const (
	// listedLetters is how many letters a plan names.
	listedLetters = 1000
	// redriveBytes is about how much of the letters is handed over at once.
	redriveBytes = 4 << 20
)

// RedriveOptions says which letters to put back in.
type RedriveOptions struct {
	// Skipped takes the records that [Client.Skip] has passed over, in place of all the others. The command's flag is --skipped.
	Skipped bool
}

// RedrivePlan is what [Client.Redrive] will do. It is for showing: changing it has no effect.
type RedrivePlan struct {
	ID string `json:"id"`
	// Groups counts the letters that have not been put back before.
	Groups []LetterGroup `json:"groups"`
	// Letters names the first thousand that would be late, or that stay.
	Letters  []LetterFate `json:"letters"`
	Warnings []string     `json:"warnings"`

	s       stored
	skipped bool
	// ends has where the plan has stopped reading.
	ends []*control.Redriven
}

// Verdict is what becomes of a letter.
type Verdict struct {
	// Node is the step at which it failed.
	Node string `json:"node"`
	// Stays says why it is not put back, if it is not.
	Stays string `json:"stays,omitempty"`
	// LateAt names the first step that will find it late and set it aside, if any will. Other steps still take it.
	LateAt string `json:"lateAt,omitempty"`
}

// LetterGroup is the letters that have one verdict.
type LetterGroup struct {
	Verdict
	Letters int64 `json:"letters"`
}

// LetterFate is one letter's.
type LetterFate struct {
	// Topic, Partition and Offset are where its record entered the topology.
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Verdict
}

// PlanRedrive works out what becomes of an application's dead letters, and of the records that it has set aside,
// if they are put back in. It changes nothing.
//
// A letter goes to the step at which it failed, so the steps beside that one, which have had it, do not get it again.
// No source is written to, so no other application sees it. It keeps its event time.
func (c *Client) PlanRedrive(ctx context.Context, id string, opts RedriveOptions) (*RedrivePlan, error) {
	s, err := c.load(ctx, id)
	if err == nil {
		err = s.takesRequests()
	}
	if err != nil {
		return nil, err
	}
	p := &RedrivePlan{ID: id, Groups: []LetterGroup{}, Letters: []LetterFate{}, s: s, skipped: opts.Skipped}
	if p.ends, err = reset.LetterEnds(ctx, c.kafka, s.Manifest); err != nil {
		return nil, err
	}
	counts := map[Verdict]int64{}
	for _, end := range p.ends {
		end.Skipped = opts.Skipped
		err := c.judgeLetters(ctx, s, end, func(l *request.Letter, v Verdict, _ *order, _ int64) error {
			if counts[v]++; v.Stays+v.LateAt != "" && len(p.Letters) < listedLetters {
				p.Letters = append(p.Letters, LetterFate{l.Topic, l.Partition, l.Offset, v})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for v, n := range counts {
		p.Groups = append(p.Groups, LetterGroup{v, n})
	}
	slices.SortFunc(p.Groups, func(a, b LetterGroup) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Stays, b.Stays), cmp.Compare(a.LateAt, b.LateAt))
	})
	p.Warnings = []string{"a letter that fails again becomes a new letter, so deploy the fix first", "lateness is judged as of now, and time moves on"}
	running, err := c.running(ctx, id)
	if !running {
		p.Warnings = append(p.Warnings, "the application has stopped, and takes the letters when it next starts")
	}
	return p, err
}

// judgeLetters visits the application's letters before an end that have not been put back. The order is nil for one that stays.
func (c *Client) judgeLetters(ctx context.Context, s stored, end *control.Redriven, visit func(_ *request.Letter, _ Verdict, _ *order, offset int64) error) error {
	from, err := s.log.Redriven(*end)
	if err != nil {
		return err
	}
	backfills, err := s.log.Finished()
	if err != nil {
		return err
	}
	_, board, err := (&waiter{Client: c, stored: s}).board(ctx)
	if err != nil || from >= end.Next {
		return err
	}
	router, stores := request.NewRouter(s.Manifest), rows.Of(s.Manifest)
	return c.kafka.Read(ctx, end.Partition(), from, end.Next, func(chunk kafka.Chunk) error {
		for _, r := range chunk.Records {
			var l *request.Letter
			if l, r.Headers = request.CutLetter(r.Headers); l == nil || l.Way.App != s.App && l.Way.App != "" || l.Way.Skipped != end.Skipped {
				continue
			}
			var o *order
			route, refusal := router.Route(l, r.Key)
			v := Verdict{Node: l.Node, Stays: refusal}
			for _, b := range backfills {
				if refusal == "" && r.Offset < b.Letters[end.Topic][end.Index] && l.Way.Backfill != b.ID && s.fills(b, stores, router.Behind(route.Node)) {
					v.Stays = "a backfill has read its record since"
				}
			}
			if v.Stays == "" {
				late := router.LateAt(route.Node, cmp.Or(l.Way.Time, l.Timestamp), board.Mark(route.Input).Watermark)
				if late >= 0 {
					v.LateAt = s.Nodes[late].Name
				}
				if late == route.Node && end.Topic == s.SetAside {
					v.Stays = "it would only be set aside again"
				} else {
					o = &order{route.Input, router.Request(l, route, r, time.Now().UnixMilli())}
				}
			}
			if err := visit(l, v, o, r.Offset); err != nil {
				return err
			}
		}
		return nil
	})
}

// fills reports whether a backfill has filled a store or an output of any of the nodes.
func (s stored) fills(b *control.Finished, stores []*rows.Store, nodes []int) bool {
	return slices.ContainsFunc(nodes, func(i int) bool { return slices.Contains(b.Topics, s.Nodes[i].Writes) }) ||
		slices.ContainsFunc(stores, func(t *rows.Store) bool { return slices.Contains(nodes, t.Node) && slices.Contains(b.Topics, t.Topic) })
}

// Redrive carries out a plan from [Client.PlanRedrive], and returns once the letters have been handled. If the
// application has stopped, it returns false, and they are handled at the next start. progress may be nil.
//
// Each letter is put back once, however often this is interrupted or repeated. The letters stay in their topics.
func (c *Client) Redrive(ctx context.Context, plan *RedrivePlan, progress func(Progress)) (done bool, err error) {
	report := reporter(progress)
	err = c.steer(ctx, plan.s, report, func(ctx context.Context, _ stored) (err error) {
		for i := 0; i < len(plan.ends) && err == nil; i++ {
			err = c.submitLetters(ctx, plan.s.App, plan.ends[i], report)
		}
		return err
	})
	if err != nil {
		return false, err
	}
	s, err := c.load(ctx, plan.s.App)
	if err != nil {
		return false, err
	}
	batches, refused := s.log.Batches()
	done = true
	for _, b := range batches {
		if b.Redriven == nil {
			continue
		}
		finished, err := c.finish(ctx, s, b, report)
		if err != nil && !errors.Is(err, ErrRefused) {
			return false, err
		}
		done, refused = done && finished, cmp.Or(refused, err)
	}
	return done, refused
}

// submitLetters hands over those of one partition. Each batch says how far it has come, so that the two count together.
func (c *Client) submitLetters(ctx context.Context, id string, end *control.Redriven, report reset.Report) error {
	s, err := c.load(ctx, id)
	if err != nil {
		return err
	}
	var orders []order
	var first []control.Record
	size, seen := 0, false
	flush := func(next int64) error {
		upTo := *end
		if upTo.Next = next; len(orders) == 0 {
			return control.Write(ctx, c.kafka, id, upTo.Record())
		}
		now, err := c.load(ctx, id)
		if err == nil {
			_, err = c.submit(ctx, now, &control.Batch{Digest: digestOf("redrive", upTo), Redriven: &upTo}, orders, report, first...)
		}
		orders, first, size, seen = nil, nil, 0, false
		return err
	}
	err = c.judgeLetters(ctx, s, end, func(l *request.Letter, _ Verdict, o *order, offset int64) error {
		if seen = true; o == nil {
			return nil
		}
		if orders, size = append(orders, *o), size+o.record.Size(); l.Way.Skipped {
			first = append(first, control.Record{Key: control.Skip(l.Position).Key})
		}
		if size < redriveBytes {
			return nil
		}
		return flush(offset + 1)
	})
	if err != nil || !seen {
		return err
	}
	return flush(end.Next)
}
