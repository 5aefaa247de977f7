package plan

import (
	"iter"
	"slices"

	"github.com/kappa/kappa/internal/kafka/wire"
)

// ReadAhead marks the way by which records reach a table's node without passing any state, and
// reports whether there is one.
func (n *Node) ReadAhead() bool {
	for _, in := range n.Inputs {
		if in.ReadsAhead || in.Source != nil || in.Stateless && in.ReadAhead() {
			in.ReadsAhead, n.ReadsAhead = true, true
		}
	}
	return n.ReadsAhead
}

// Stage is the inputs of a sub-topology that records pass on their way to another input.
type Stage struct {
	Sub *Sub
	// Forward chooses its forward topics, and else its other inputs.
	Forward bool
	// Source, if set, chooses only that node's topics. Their records have passed once they are forwarded.
	Source *Node
}

// Has reports whether one of the sub-topology's inputs is in the stage.
func (s Stage) Has(in Input) bool {
	return in.Forward == s.Forward && (s.Source == nil || s.Source == in.Node)
}

// StageInputs yields a stage's partitions.
func (p *Plan) StageInputs(s Stage) iter.Seq2[Input, wire.Partition] {
	return func(yield func(Input, wire.Partition) bool) {
		for in, part := range p.AllInputs([]*Sub{s.Sub}) {
			if s.Has(in) && !yield(in, part) {
				return
			}
		}
	}
}

// findLookups notes which of the sub-topology's inputs look rows up in the tables of which others.
func (sub *Sub) findLookups() {
	for _, n := range sub.Nodes {
		if len(n.Reads) == 0 {
			continue
		}
		streams, tables := closure(n.Inputs, inputsOf), closure(n.Reads, inputsOf)
		for i := range sub.Inputs {
			for j := range sub.Inputs {
				// An input that feeds both sides has one order, which is that of its log.
				stream, table := &sub.Inputs[i], &sub.Inputs[j]
				if !slices.Contains(streams, stream.Node) || !slices.Contains(tables, table.Node) || slices.Contains(streams, table.Node) {
					continue
				}
				if !slices.Contains(stream.Tables, table.Node) {
					stream.Tables = append(stream.Tables, table.Node)
				}
				sub.awaitUpstream(stream)
				if sub.awaitUpstream(table); table.Forward {
					table.Upstream = []Stage{{Sub: sub, Source: table.Node}}
				}
			}
		}
	}
}

// findVersions notes which of the sub-topology's inputs are joined with the versioned tables of which others.
func (sub *Sub) findVersions() {
	for _, n := range sub.Nodes {
		if !n.AsOf {
			continue
		}
		streams, tables := closure(n.Inputs[:1], inputsOf), closure(n.Inputs[1:], inputsOf)
		for i := range sub.Inputs {
			in := &sub.Inputs[i]
			if slices.Contains(streams, in.Node) {
				in.Versions = append(in.Versions, tables...)
			}
			if in.Forward && slices.Contains(tables, in.Node) {
				in.Upstream = []Stage{{Sub: sub, Source: in.Node}}
			}
		}
	}
}

func inputsOf(n *Node) []*Node { return n.Inputs }

// awaitUpstream has the sub-topology's tasks wait for what is on its way to a repartition,
// unless that has to pass through them.
func (sub *Sub) awaitUpstream(in *Input) {
	if in.Writer == nil || in.Forward {
		return
	}
	upstream := closure([]*Sub{in.Writer}, func(s *Sub) (writers []*Sub) {
		for _, in := range s.Inputs {
			if in.Writer != nil {
				writers = append(writers, in.Writer)
			}
		}
		return writers
	})
	if slices.Contains(upstream, sub) {
		return
	}
	holdsTime := slices.ContainsFunc(sub.Inputs, func(in Input) bool { return in.Timed && in.Writer == nil })
	in.Upstream = nil
	for _, s := range upstream {
		in.Upstream, s.Unpaused = append(in.Upstream, Stage{Sub: s}, Stage{Sub: s, Forward: true}), s.Unpaused || holdsTime
	}
}

// LooksUp reports whether the records of any of the sub-topology's inputs look rows up in the table of another.
func (sub *Sub) LooksUp(table Input) bool {
	return slices.ContainsFunc(sub.Inputs, func(in Input) bool { return slices.Contains(in.Tables, table.Node) })
}
