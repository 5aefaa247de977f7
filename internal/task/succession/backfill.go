package succession

import (
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
)

// planBackfill finds the stores and output tables that lack records which the earlier topology has read, or may yet.
func (d *decision) planBackfill() error {
	b, gained := &manifest.Backfill{}, map[string]bool{}
	for _, t := range d.now.Gained(d.earlier) {
		gained[t.Name] = !slices.Contains(d.Altered, t.Name)
	}
	nodes := d.plan.Graph.Nodes
	for i, n := range nodes {
		if n.SinksTable && !d.wrote(d.now.Nodes[i].Writes) && d.lacksHistory(n, n.Sink, gained) && !slices.Contains(b.Outputs, n.Sink) {
			b.Outputs = append(b.Outputs, n.Sink)
		}
		for _, s := range n.Stores {
			if gained[s.Name] && !storespec.Auxiliary(s.Kind, s.KeyLayout) && d.lacksHistory(n, s.Name, gained) && !slices.Contains(b.Stores, s.Name) {
				b.Stores = append(b.Stores, s.Name)
			}
		}
	}
	if len(b.Names()) == 0 {
		return nil
	}
	d.plan.Mute(b.Stores, b.Outputs)
	for i, n := range nodes {
		if d.plan.Mutes(n) {
			d.placeMuted(b, n, d.now.Nodes[i].Writes, gained)
		}
	}
	d.plan.Mute(b.Stores, b.Outputs)
	d.Backfill, b.Known = b, slices.Compact(slices.Sorted(slices.Values(d.earlier.Steps())))
	if err := d.checkHistory(b); err != nil || !d.Held {
		return err
	}
	return d.checkHeld(b)
}

// wrote reports whether the earlier topology wrote to a topic, or with "" to those that it chose for each record.
func (d *decision) wrote(topic string) bool {
	return slices.ContainsFunc(d.earlier.Nodes, func(n manifest.Node) bool { return n.Kind == "sink" && n.Writes == topic })
}

// lacksHistory reports whether a node's new store or output is to be filled.
func (d *decision) lacksHistory(n *plan.Node, name string, gained map[string]bool) bool {
	empty := func(name string) bool { _, _, ok := plan.Lookup(d.plan.Graph.Empty, name); return ok }
	// What lies behind a store that begins empty has no history either.
	ancestors := d.plan.Graph.AncestorsUpTo(func(up *plan.Node) bool {
		return up != n && slices.ContainsFunc(up.Stores, func(s *storespec.Spec) bool { return gained[s.Name] && empty(s.Name) })
	}, n)
	// Instances of the earlier topology go on reading until they are replaced.
	var reading []string
	if !d.Alone() {
		reading = d.earlier.Sources()
	}
	read := false
	for in, part := range d.plan.AllInputs(d.plan.Subs) {
		read = read || in.Writer == nil && (d.board[part].Next > 0 || slices.Contains(reading, part.Topic)) && slices.Contains(ancestors, in.Node)
	}
	if read && empty(name) {
		d.Altered = append(d.Altered, name)
		return false
	}
	return read
}

// placeMuted settles what becomes of the stores and the output of a node that waits for the backfill.
func (d *decision) placeMuted(b *manifest.Backfill, n *plan.Node, writes string, gained map[string]bool) {
	p, ancestors := d.plan, d.plan.Graph.Ancestors(n)
	keeps := func(up *plan.Node) bool {
		return p.Mutes(up) && slices.ContainsFunc(up.Stores, func(s *storespec.Spec) bool { return !p.Fills(s.Name) && !gained[s.Name] })
	}
	// A table is written again, unless it comes from rows that stay as they are, or keys may leave it. A backfill
	// would pass over the times at which those were there, and so not delete them.
	stays := func(up *plan.Node) bool { return keeps(up) || p.Mutes(up) && dropsKeys(up) }
	if n.Kind == "sink" && d.wrote(writes) && (!n.SinksTable || slices.ContainsFunc(ancestors, stays)) {
		b.Kept, d.Held = append(b.Kept, n.Sink), true
	}
	// A change of the rows before it would be taken out of a store that was never given them.
	behind := slices.ContainsFunc(ancestors, func(up *plan.Node) bool { return up != n && up.Kind != "table" && p.FillsAny(up) && !keeps(up) })
	for _, s := range n.Stores {
		switch auxiliary := storespec.Auxiliary(s.Kind, s.KeyLayout); {
		case slices.Contains(b.Stores, s.Name):
		case gained[s.Name] && auxiliary:
			b.Stores = append(b.Stores, s.Name)
		case behind && !auxiliary && !slices.Contains(d.Altered, s.Name):
			d.Held = true
			d.refuseChange(s.Name, fmt.Sprintf("store %q has rows that came from a store which is now computed anew", s.Name), "give it a new name too; or keep the other's rows with Topology.Rename")
		default:
			d.Held = true
		}
	}
}

// dropsKeys reports whether a key that a node's table has had may leave it by a change that is no delete.
func dropsKeys(n *plan.Node) bool {
	if len(n.Stores) == 0 {
		return n.Kind == "filter" && n.Upstream(func(up *plan.Node) bool { return len(up.Stores) > 0 })
	}
	s := n.Stores[0]
	nullable := len(s.Holds) > 1 && s.Holds[1] != nil && (shape.Of(s.Holds[1]).Current().Flagged || reflect.ValueOf(s.Holds[1]).MethodByName("IsNull").IsValid())
	return nullable && n.Kind != "table" || strings.HasPrefix(s.Kind, "sessions") || s.KeyLayout == rowkey.Referrers || n.Kind == "table-join"
}

// nodesOf returns those that a backfill runs, given the plan that is muted for it.
func nodesOf(p *plan.Plan, b *manifest.Backfill) []*plan.Node {
	var ends []*plan.Node
	for _, n := range p.Graph.Nodes {
		last := n.Repartition == nil && len(n.Stores) == 0 && !slices.ContainsFunc(p.Graph.Nodes, func(next *plan.Node) bool { return slices.Contains(next.Inputs, n) })
		if p.FillsAny(n) || last && p.Mutes(n) && (n.Kind != "sink" || !slices.Contains(b.Kept, n.Sink)) {
			ends = append(ends, n)
		}
	}
	return p.Graph.Ancestors(ends...)
}

// checkHistory refuses a backfill that would not give what a fresh run gave, unless the user has accepted that.
func (d *decision) checkHistory(b *manifest.Backfill) error {
	for _, name := range b.Names() {
		i := slices.IndexFunc(d.plan.Graph.Nodes, func(n *plan.Node) bool {
			return n.Sink == name || slices.ContainsFunc(n.Stores, func(s *storespec.Spec) bool { return s.Name == name && !storespec.Auxiliary(s.Kind, s.KeyLayout) })
		})
		if i < 0 {
			continue
		}
		switch obstacle, err := d.obstacle(d.plan.Graph.Nodes[i]); {
		case err != nil:
			return err
		case obstacle == "":
		case d.accepts(name), d.plan.Graph.Nodes[i].Upstream(func(up *plan.Node) bool {
			return slices.ContainsFunc(up.Stores, func(s *storespec.Spec) bool { return d.plan.Fills(s.Name) && d.accepts(s.Name) })
		}):
			b.Partial, d.Altered = true, append(d.Altered, name)
		default:
			step := d.step(name)
			d.refuse("%q is new, and cannot be filled exactly from history: %s. To fill it from what there is, %s; to have it begin empty, call Topology.StartEmpty(%[1]q); "+
				"or if it has only a new name, call Topology.Rename", step, obstacle, d.accept(step))
		}
	}
	return nil
}

// obstacle says why a node's input cannot be computed again as it was, or returns "".
func (d *decision) obstacle(n *plan.Node) (string, error) {
	ancestors := d.plan.Graph.Ancestors(n)
	for _, up := range ancestors {
		for _, s := range up.Stores {
			if !d.plan.Fills(s.Name) && !storespec.Auxiliary(s.Kind, s.KeyLayout) && (d.WasAltered(d.plan.Graph.Durable(s.Name)) || slices.Contains(d.Altered, s.Name)) {
				return fmt.Sprintf("it depends on store %q, which is not what history alone would make it", s.Name), nil
			}
		}
	}
	for _, sub := range d.plan.Subs {
		for _, in := range sub.Inputs {
			if in.Writer != nil || !slices.Contains(ancestors, in.Node) {
				continue
			}
			if in.Node.Source.ProcessingTime && slices.ContainsFunc(ancestors, func(up *plan.Node) bool { return up.Closes }) {
				return fmt.Sprintf("topic %s is read on processing time", in.Topic), nil
			}
			if lost, err := d.Lost(in.Topic); lost != "" || err != nil {
				return "retention has removed " + lost, err
			}
		}
	}
	return "", nil
}

// checkHeld makes sure that the steps which wait have had all that lies before the committed offsets.
func (d *decision) checkHeld(b *manifest.Backfill) error {
	var err error
	settled := d.Alone()
	for _, t := range d.earlier.Internal {
		if t.Store == "" && !t.Retired && settled && err == nil {
			var undrained bool
			undrained, err = d.Undrained(t)
			settled = !undrained
		}
	}
	if !settled && err == nil {
		d.refuse("steps that have run now depend on %q, and have to wait for that to be filled with no record on its way to them. %s; "+
			"or, to have it begin empty, call Topology.StartEmpty", b.Names(), d.drain())
	}
	return err
}

// Begin names a verdict's new backfill, and enters it in the description. salt tells the application from an earlier one of its ID.
func Begin(now, earlier *manifest.Manifest, b *manifest.Backfill, salt uint32) {
	if now.Backfill = b; b != nil && b.ID == "" {
		now.Backfills = earlier.Backfills + 1
		// Instances that start together choose the same.
		b.ID = fmt.Sprintf("%s-backfill-%08x", now.App, crc32.ChecksumIEEE(fmt.Append(nil, salt, now.Backfills, now.Signature)))
	}
}

// Signature returns that of the plan which runs for a description.
func Signature(m *manifest.Manifest) uint32 {
	if m.Backfill == nil {
		return m.Signature
	}
	return max(crc32.ChecksumIEEE([]byte(m.Backfill.ID)), 1)
}

// Plan returns that of a description's backfill.
func Plan(p *plan.Plan, m *manifest.Manifest) (*plan.Plan, error) {
	repeated := map[*plan.Node]bool{}
	for i, step := range m.Steps() {
		n := p.Graph.Nodes[i]
		kept := len(n.Stores) > 0 && !p.FillsAny(n)
		repeated[n] = slices.Contains(m.Backfill.Known, step) && (!p.Mutes(n) || kept)
	}
	return p.Backfill(m.Backfill.ID, nodesOf(p, m.Backfill), repeated)
}
