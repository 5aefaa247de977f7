package succession

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
)

// drain is how to leave no record on its way.
func (d *decision) drain() string {
	return fmt.Sprintf("With the earlier topology, run `kappa pause %s --execute` and `kappa wait %[1]s`, and stop every instance; then run `kappa resume %[1]s --execute` and start this one", d.now.App)
}

// checkTopics looks at what may differ between topologies of one signature: where keys go, and what is forwarded.
func (d *decision) checkTopics() error {
	for _, now := range d.now.Internal {
		if was, ok := d.earlier.Find(now.Topic); ok {
			if moves := now.Moves(was); len(moves) > 0 {
				d.refuse("%s. Give what changed a new name; or %s", strings.Join(moves, "; "), d.recompute())
			}
		}
	}
	for _, was := range d.now.Dropped(d.earlier) {
		if was.Store != "" {
			d.Dropped = append(d.Dropped, was.Name)
		} else if err := d.requireDrained(was, "it no longer has "+was.String()+", and records on their way through that would be lost"); err != nil {
			return err
		}
	}
	return nil
}

func (d *decision) requireDrained(t manifest.Internal, because string) error {
	undrained, err := d.Undrained(t)
	if undrained {
		d.refuse("%s. %s", because, d.drain())
	}
	return err
}

// checkStores refuses to give stored bytes another meaning.
func (d *decision) checkStores() error {
	for _, now := range d.now.Internal {
		was, ok := d.earlier.Find(now.Topic)
		if !ok {
			d.checkRenamed(now)
			continue
		}
		conflicts := strings.Join(now.Conflicts(was, d.earlier.Detailed && len(was.Shapes) > 0), "; ")
		switch {
		case conflicts == "":
			if err := d.checkInputs(now, was); err != nil {
				return err
			}
		case now.Store == "" && was.Store == "":
			if err := d.requireDrained(was, conflicts); err != nil {
				return err
			}
		case strings.HasPrefix(conflicts, "the values of") || strings.HasPrefix(conflicts, "the serdes of") && was.Serdes[0] == now.Serdes[0]:
			d.refuse("%s. Keep the earlier type, and convert it with serde.Migrated; or give the store a new name, and it is filled from history; or %s", conflicts, d.recompute())
		default:
			d.refuse("%s. Give the store a new name, and it is filled from history; or %s", conflicts, d.recompute())
		}
	}
	return nil
}

// checkInputs refuses to part a store from its offsets, which also have its lineage and say which of its windows have closed.
func (d *decision) checkInputs(now, was manifest.Internal) error {
	before, after := inputsOf(d.earlier, was.Sub), inputsOf(d.now, now.Sub)
	if now.Store == "" || was.Retired || !d.hasRead(before) || d.hasRead(after) {
		return nil
	}
	empty, err := d.Empty(now.Topic)
	if !empty && err == nil {
		d.refuse("the rows of %s belong with its offsets in %q, and it would now read only %q. If a repartition has only a new name, call Topology.Rename; "+
			"or give the store a new name, and it is filled from history; or %s", now, before, after, d.recompute())
	}
	return err
}

// inputsOf returns the topics that a sub-topology reads.
func inputsOf(m *manifest.Manifest, sub string) (topics []string) {
	if i := slices.IndexFunc(m.Subs, func(s manifest.Sub) bool { return s.ID == sub }); i >= 0 {
		for _, in := range m.Subs[i].Inputs {
			topics = append(topics, in.Topic)
		}
	}
	return topics
}

// hasRead reports whether any of some topics has an offset.
func (d *decision) hasRead(topics []string) bool {
	for p := range d.board {
		if slices.Contains(topics, p.Topic) {
			return true
		}
	}
	return false
}

// checkRenamed finds a store whose Rename has been taken out.
func (d *decision) checkRenamed(now manifest.Internal) {
	for _, was := range d.now.Dropped(d.earlier) {
		if was.Name == now.Name && was.Store != "" && now.Store != "" {
			d.refuse("the rows of %s are in %s, and would now be looked for in %s. Put its Topology.Rename back as it was", now, was.Topic, now.Topic)
		}
	}
}

// checkResults refuses to go on with rows that were computed in another way.
func (d *decision) checkResults() error {
	detailed := d.earlier.Detailed
	was, now := d.earlier.Derivations(detailed), d.now.Derivations(detailed)
	// To accept a store is to accept what follows from that in the stores and outputs behind it.
	var accepted []string
	for _, t := range d.now.Internal {
		if _, existed := was[t.Topic]; existed && d.accepts(t.Name) {
			accepted = append(accepted, t.Topic)
		}
	}
	wasSince, nowSince := d.earlier.Derivations(detailed, accepted...), d.now.Derivations(detailed, accepted...)
	for topic, since := range nowSince {
		if since.Same(wasSince[topic]) && !slices.Contains(accepted, topic) {
			was[topic] = now[topic]
		}
	}
	for _, t := range d.now.Internal {
		before, existed := was[t.Topic]
		after, kept := now[t.Topic]
		old, _ := d.earlier.Find(t.Topic)
		switch {
		case !kept:
		case existed && (!before.Same(after) || old.Store != t.Store):
			d.refuseChange(t.Name, fmt.Sprintf("%s has rows that were computed in another way: %s", t, difference(before, after)), "give the store a new name, and it is filled from history")
		case old.Retired:
			if empty, err := d.Empty(t.Topic); err != nil {
				return err
			} else if !empty {
				d.refuseChange(t.Name, t.String()+" has rows from an earlier deployment, and lacks what was read without it", "give the store a new name, and it is filled from history")
			}
		}
	}
	for i, n := range d.plan.Graph.Nodes {
		topic := d.now.Nodes[i].Writes
		before, existed := was[topic]
		after, kept := now[topic]
		if !existed || !kept {
			continue
		}
		const anew = "write the table to a new topic, which is filled from history"
		if !before.Same(after) {
			d.refuseChange(n.Sink, fmt.Sprintf("output table %s has rows that were computed in another way: %s", topic, difference(before, after)), anew)
		} else if d.now.Writer(topic) != i {
			continue
		} else if conflicts := manifest.ShapeConflicts("output table "+topic, current(d.earlier.Nodes[d.earlier.Writer(topic)].Shapes), current(d.now.Nodes[i].Shapes)); len(conflicts) > 0 {
			d.refuseChange(n.Sink, strings.Join(conflicts, "; "), anew)
		}
	}
	return nil
}

// current leaves out the earlier versions, which only kappa's own topics have.
func current(shapes []shape.Shape) (latest []shape.Shape) {
	for _, s := range shapes {
		latest = append(latest, shape.Shape{s.Current()})
	}
	return latest
}

// refuseChange does, unless the user has accepted it.
func (d *decision) refuseChange(name, change, anew string) {
	if d.accepts(name) {
		d.Altered = append(d.Altered, name)
		return
	}
	d.refuse("%s. To keep those rows, %s; or %s; or %s", change, d.accept(d.step(name)), anew, d.recompute())
}

// step returns the name that the user gave, from which that of a store may be made.
func (d *decision) step(name string) string {
	steps := map[string]string{}
	for _, n := range d.plan.Graph.Nodes {
		steps[n.Name] = n.Name
	}
	if step, _, ok := plan.Lookup(steps, name); ok {
		return step
	}
	return name
}

// difference says how two lists of steps differ.
func difference(before, after manifest.Derivation) string {
	lost, gained := slices.Clone(before.Steps), []string{}
	for _, step := range after.Steps {
		if i := slices.Index(lost, step); i >= 0 {
			lost = slices.Delete(lost, i, i+1)
		} else {
			gained = append(gained, step)
		}
	}
	switch was, now := strings.Join(lost, " and "), strings.Join(gained, " and "); {
	case was != "" && now != "":
		return was + " has become " + now
	case was != "":
		return was + " has been taken out"
	case now != "":
		return now + " has been added"
	case slices.Equal(before.Steps, after.Steps):
		return "a grace period has changed, or its steps are connected otherwise"
	default:
		return "its steps are in another order"
	}
}
