package admin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/runtime/roster"
	"github.com/kappa/kappa/internal/task/request"
	"github.com/kappa/kappa/internal/task/rows"
)

// EraseOptions says which key to erase.
type EraseOptions struct {
	// Key is read in each store's own format, unless it names one.
	Key Text
	// Stores limits the erase to some. Default: all whose keys it could be one of. The command's flag is --store.
	Stores []string
}

// ErasePlan is what [Client.Erase] will do. It is for showing: changing it has no effect.
type ErasePlan struct {
	ID string `json:"id"`
	// Resumes says that the same erase was interrupted.
	Resumes bool        `json:"resumes"`
	Stores  []EraseFate `json:"stores"`
	// Topics has those in which the key's records stay until Kafka, or their owner, removes them.
	Topics   []Remnant `json:"topics"`
	Warnings []string  `json:"warnings"`

	s      stored
	keys   []*keyRows
	digest string
}

// EraseFate is what an erase does to one store.
type EraseFate struct {
	Store string `json:"store"`
	// Erased says that the key's rows are deleted, and Rows how many it has now.
	Erased bool `json:"erased"`
	Rows   int  `json:"rows"`
	// MayHold says that its values are of a kind that could have the key in them. Mentions counts the rows of other keys
	// that have its bytes anywhere. Those stay.
	MayHold  bool   `json:"mayHold"`
	Mentions int    `json:"mentions"`
	Note     string `json:"note,omitempty"`
}

// Remnant is a topic from which an erase cannot remove records.
type Remnant struct {
	Topic string `json:"topic"`
	// Role is "changelog", "repartition", "source", "output", "letters" or "global table".
	Role string `json:"role"`
	// Until says what removes them.
	Until string `json:"until"`
}

// PlanErase works out an erase, and changes nothing. It reads all the changelogs. progress may be nil.
func (c *Client) PlanErase(ctx context.Context, id string, opts EraseOptions, progress func(Progress)) (*ErasePlan, error) {
	s, err := c.load(ctx, id)
	if err == nil {
		err = s.takesRequests()
	}
	if err == nil {
		_, err = s.stores(opts.Stores...)
	}
	if err != nil {
		return nil, err
	}
	p := &ErasePlan{ID: id, Stores: []EraseFate{}, s: s, digest: digestOf("erase", opts.Key, slices.Sorted(slices.Values(opts.Stores)))}
	p.Resumes = s.interrupted(p.digest) != nil
	all := rows.Of(s.Manifest)
	// A store's own indexes go with it.
	chosen := func(t *rows.Store) bool {
		return len(opts.Stores) == 0 || slices.ContainsFunc(all, func(named *rows.Store) bool {
			helps := storespec.Auxiliary(t.Store, t.Layout) || t.Store == storespec.ExpiryKind
			return slices.Contains(opts.Stores, named.Name) && (named == t || helps && named.Node == t.Node && strings.HasPrefix(t.Name, named.Name+"-"))
		})
	}
	for _, t := range all {
		if err := c.planEraseOf(ctx, p, t, opts.Key, chosen(t), reporter(progress)); err != nil {
			return nil, err
		}
	}
	if p.Topics, err = c.remnants(ctx, s); err != nil {
		return nil, err
	}
	p.Warnings = []string{
		"each instance restarts its tasks to write its state directory anew, and one that is down does so when it next starts",
		"a later record of the key, or a replay of its records, brings it back",
	}
	running, err := c.running(ctx, id)
	switch {
	case running:
	case p.Resumes:
		p.Warnings = append(p.Warnings, "the instances are writing their state anew or have stopped, and the erase waits for them")
	default:
		p.Warnings = append(p.Warnings, "the application has stopped, and has to be started first")
	}
	return p, err
}

func (c *Client) planEraseOf(ctx context.Context, p *ErasePlan, t *rows.Store, key Text, chosen bool, report reset.Report) error {
	fate, k := EraseFate{Store: t.Name}, &keyRows{Store: t}
	fate.MayHold = t.Derived() || slices.ContainsFunc(t.Serdes[min(1, len(t.Serdes)):], func(name string) bool {
		return !slices.Contains(strings.Fields("int16 int32 int64 float32 float64 bool unit sum-and-count"), name)
	})
	var unfit error
	k.key, unfit = rows.Encode(key.Text, key.Format, t.Keys.Version)
	text, err := rows.Encode(key.Text, cmp.Or(key.Format, "string"), shape.Version{})
	if err != nil {
		return fmt.Errorf("the key: %w", err)
	}
	switch {
	case errors.Is(unfit, rows.ErrFormat):
		fate.Note = fmt.Sprintf("its keys are %s, which only the application can write; erase their bytes too, with --store and --key-format hex", t.Keys.Serde)
	case unfit != nil:
		fate.Note = "its keys are of another type"
	case !chosen:
		fate.Note = "it has not been named"
	case t.Layout == rowkey.EveryTask:
		fate.Note = "it follows a global table, and loses the key with a tombstone in that topic"
	case t.Derived():
		fate.Note = "it follows the table before it, and loses the key when it acts on that table's delete"
	default:
		fate.Erased = true
	}
	seed, mentions := maphash.MakeSeed(), map[uint64]bool{}
	err = c.find(ctx, k, report, func(id rowID, value []byte) {
		if row := maphash.Comparable(seed, id); value != nil && len(text) > 0 && (fate.MayHold && bytes.Contains(value, text) || unfit != nil && strings.Contains(id.rowKey, string(text))) {
			mentions[row] = true
		} else {
			delete(mentions, row)
		}
	})
	if fate.Mentions = len(mentions); unfit == nil {
		fate.Rows = len(k.shown())
	}
	if p.Stores = append(p.Stores, fate); fate.Erased || unfit == nil && chosen && t.Derived() {
		p.keys = append(p.keys, k)
	}
	return err
}

// remnants lists every topic that the application has to do with.
func (c *Client) remnants(ctx context.Context, s stored) ([]Remnant, error) {
	var list []Remnant
	add := func(role, until string, topics ...string) {
		for _, topic := range topics {
			if !slices.ContainsFunc(list, func(r Remnant) bool { return r.Topic == topic }) {
				list = append(list, Remnant{topic, role, until})
			}
		}
	}
	for _, t := range s.Internal {
		switch {
		case t.Retired:
			add(internalOf(t).Kind, "it is no longer used; delete the topic", t.Topic)
		case t.Store != "":
			add("changelog", "compaction; max.compaction.lag.ms bounds the wait", t.Topic)
		default:
			add("repartition", "records that have been read are deleted, and leave the brokers' disks with their segment", t.Topic)
		}
	}
	add("letters", "", s.LetterTopics()...)
	add("output", "", s.OutputTopics()...)
	add("source", "", s.Sources()...)
	for _, n := range s.Nodes {
		add("global table", "a tombstone of yours, and then compaction", n.Globals...)
	}
	infos, err := c.kafka.DescribeTopics(ctx, slices.Concat(s.LetterTopics(), s.OutputTopics(), s.Sources()))
	if errors.Is(err, kafka.ErrNotAuthorized) {
		err = nil
	}
	for i, r := range list {
		configs := infos[r.Topic].Configs
		millis, unknown := strconv.ParseInt(configs["retention.ms"], 10, 64)
		switch {
		case r.Until != "":
		case !strings.Contains(configs["cleanup.policy"], "delete") && configs["cleanup.policy"] != "":
			list[i].Until = "a tombstone, and then compaction"
		case unknown != nil:
			list[i].Until = "retention"
		case millis < 0 || millis > math.MaxInt64/int64(time.Millisecond):
			list[i].Until = "nothing, since it is kept for ever"
		default:
			list[i].Until = fmt.Sprintf("retention, after %s", time.Duration(millis)*time.Millisecond)
		}
	}
	return list, err
}

// Erase carries out a plan from [Client.PlanErase]. The application must be running. progress may be nil.
//
// It waits until the input so far has been read, and has the key deleted from each store. Tables pass that on, so outputs
// get tombstones. It returns once each member of the group has written its state directory anew, standbys included, and has
// deleted the snapshots from before. An instance that is down or still writing then finishes before it joins again. left has the
// stores that still have rows of the key, or have new ones. If it is interrupted, repeat it.
func (c *Client) Erase(ctx context.Context, plan *ErasePlan, progress func(Progress)) (left []string, _ error) {
	s, report := plan.s, reporter(progress)
	if s.Manifest == nil {
		return nil, noPlan("PlanErase")
	}
	// An instance leaves the group to write its state anew, so the erase that is resumed may have emptied it.
	if running, err := c.running(ctx, s.App); err != nil || !running && !plan.Resumes {
		return nil, cmp.Or(err, fmt.Errorf("%w: an erase is carried out by the instances of %q; start one", ErrNotNow, s.App))
	}
	stages := plan.stages()
	for i, stage := range stages {
		last := i == len(stages)-1
		if plan.Resumes && !last {
			continue
		}
		// What is on its way to a store comes first, and so do the deletes of the stage before.
		if err := c.Wait(ctx, s.App, progress); err != nil {
			return nil, err
		}
		if err := c.eraseStage(ctx, plan, stage, last, report); err != nil {
			return nil, err
		}
	}
	left = []string{}
	for _, planned := range plan.keys {
		k := *planned
		if err := c.find(ctx, &k, report, nil); err != nil {
			return nil, err
		}
		if len(k.found) > 0 {
			left = append(left, k.Name)
		}
	}
	return left, nil
}

// stages groups the stores by how many repartitions lie before them.
func (p *ErasePlan) stages() [][]*keyRows {
	depths, stages := make([]int, len(p.s.Nodes)), map[int][]*keyRows{}
	for i, n := range p.s.Nodes {
		for _, before := range p.s.Before(i) {
			depths[i] = max(depths[i], depths[before])
		}
		if n.Reads != "" && len(p.s.Before(i)) > 0 {
			depths[i]++
		}
	}
	for _, k := range p.keys {
		stages[depths[k.Node]] = append(stages[depths[k.Node]], k)
	}
	var ordered [][]*keyRows
	for _, depth := range slices.Sorted(maps.Keys(stages)) {
		ordered = append(ordered, stages[depth])
	}
	return ordered
}

func (c *Client) eraseStage(ctx context.Context, plan *ErasePlan, stage []*keyRows, last bool, report reset.Report) error {
	var b *control.Batch
	err := c.steer(ctx, plan.s, report, func(ctx context.Context, s stored) error {
		_, board, err := (&waiter{Client: c, stored: s}).board(ctx)
		if err != nil {
			return err
		}
		var orders []order
		var altered []control.Record
		for _, k := range stage {
			deletes := s.deletes(k, board)
			if k.Derived() {
				// A request that does nothing still makes the batch wait for the store's tasks.
				for i, o := range deletes {
					deletes[i] = s.orderFor(k.Store, o.input.Index, request.Request{Kind: request.Commit}, nil, nil)
				}
			}
			orders, altered = append(orders, deletes...), append(altered, control.Altered(s.Durable(k.Internal)))
		}
		b = &control.Batch{Digest: digestOf(plan.digest, stage[0].Name)}
		if last {
			changelogs := map[wire.Partition]int64{}
			for _, k := range plan.keys {
				for _, task := range k.tasks() {
					changelogs[wire.Partition{Topic: k.Topic, Index: task}] = 0
				}
			}
			b.Digest, b.Erase = plan.digest, &control.Erase{Token: rand.Text(), Changelogs: control.Nest(changelogs)}
		}
		b, err = c.submit(ctx, s, b, orders, report, altered...)
		return err
	})
	if err == nil {
		_, err = c.await(ctx, plan.s, b, false, report)
	}
	var answers []control.Record
	if err == nil && last {
		answers, err = c.awaitScrubs(ctx, plan.s.App, b.Erase.Token, report)
	}
	if err != nil {
		return err
	}
	report("deleting the requests", 0, 0)
	if err := control.Retire(ctx, c.kafka, plan.s.App, b); err != nil || !last {
		return err
	}
	return control.Write(ctx, c.kafka, plan.s.App, answers...)
}

// awaitScrubs waits for each instance that is a member at any moment, while it is. It returns the records that delete their answers.
func (c *Client) awaitScrubs(ctx context.Context, id, token string, report reset.Report) (deletes []control.Record, err error) {
	err = polling.Until(ctx, func() (bool, error) {
		members, err := roster.Read(ctx, c.kafka, id)
		if err != nil {
			return false, err
		}
		log, err := control.Read(ctx, c.kafka, id)
		var done int64
		for _, m := range members.Members {
			if log.Get(control.Scrubbed(token, m.Instance).Key) != nil {
				done++
			}
		}
		report("waiting for the instances to write their state anew", done, int64(len(members.Members)))
		deletes = log.Deletes(control.ErasedKey(token) + "/")
		return done > 0 && done == int64(len(members.Members)), err
	})
	return deletes, err
}
