package match

import (
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/serde"
)

// Serde stores a [State] as fields. docs/formats.md has the bytes.
type Serde[V any] struct {
	Values serde.Serde[V]
	// Steps is the pattern's number of them.
	Steps int
}

// maxBytes is below the limit on a row, so that the error can name the remedy for a pattern.
const maxBytes = 900_000

// Name implements serde.Serde.
func (s Serde[V]) Name() string { return operator.WrapperName("pattern", s.Values) }

// Shape is that of the records' values.
func (s Serde[V]) Shape() shape.Shape { return shape.Of(s.Values) }

// contents lists a state's records in their order, and its links each after the one before it. It gives them their indexes.
func contents[V any](state State[V]) (records []*record[V], links []*link[V]) {
	visit := func(last *link[V]) {
		from := len(links)
		for l := last; l != nil && l.index == 0; l = l.before {
			if links = append(links, l); l.record.index == 0 {
				records, l.record.index = append(records, l.record), 1
			}
		}
		slices.Reverse(links[from:])
		for i, l := range links[from:] {
			l.index = from + i + 1
		}
	}
	for _, a := range state.attempts {
		for _, p := range a.partials {
			visit(p.last)
		}
		for _, last := range a.complete {
			visit(last)
		}
	}
	slices.SortFunc(records, func(a, b *record[V]) int { return a.number - b.number })
	for i, r := range records {
		r.index = i + 1
	}
	return records, links
}

func appendNumbers(dst []byte, numbers ...int) []byte {
	for _, n := range numbers {
		dst = operator.AppendNumber(dst, int64(n))
	}
	return dst
}

// Append implements serde.Serde.
func (s Serde[V]) Append(ctx *serde.Context, dst []byte, state State[V]) (_ []byte, err error) {
	records, links := contents(state)
	defer func() {
		for _, l := range links {
			l.index, l.record.index = 0, 0
		}
	}()
	start := len(dst)
	dst = appendNumbers(dst, len(records))
	for _, r := range records {
		if r.encoded == nil {
			if r.encoded, err = operator.AppendOptional(ctx, nil, s.Values, serde.Some(r.value)); err != nil {
				r.encoded = nil
				return dst, err
			}
		}
		dst = append(operator.AppendNumber(dst, r.time), r.encoded...)
	}
	dst = appendNumbers(dst, len(links))
	for _, l := range links {
		before := 0
		if l.before != nil {
			before = l.index - l.before.index
		}
		dst = appendNumbers(dst, before, l.record.index, l.step)
	}
	dst = operator.AppendNumber(dst, state.Timer)
	for _, a := range state.attempts {
		matched := 0
		if a.matched {
			matched = 1
		}
		dst = appendNumbers(dst, a.first.index, matched, len(a.partials), len(a.complete))
		for _, p := range a.partials {
			dst = operator.AppendNumber(appendNumbers(dst, p.last.index), int64(p.waits))
		}
		for _, last := range a.complete {
			dst = appendNumbers(dst, last.index)
		}
	}
	if size := len(dst) - start; size > maxBytes {
		return dst, fmt.Errorf("a key's partial matches take %d bytes, over the limit of %d; shorten the pattern's Within, bound its repeats, or map its records to the fields that it needs", size, maxBytes)
	}
	return dst, nil
}

// count reads the length of a list, each of whose items takes a byte or more.
func count(f *operator.Fields) int {
	n := f.Number()
	if n < 0 || n > int64(len(f.Rest)) {
		f.Fail(operator.ErrFields)
		return 0
	}
	return int(n)
}

// item returns the one whose index plus one is n.
func item[T any](f *operator.Fields, list []*T, n int64) *T {
	if n < 1 || n > int64(len(list)) {
		f.Fail(operator.ErrFields)
		return new(T)
	}
	return list[n-1]
}

// Decode implements serde.Serde.
func (s Serde[V]) Decode(ctx *serde.Context, src []byte) (state State[V], _ error) {
	f := &operator.Fields{Rest: src}
	state.records = count(f)
	records := make([]*record[V], state.records)
	for i := range records {
		records[i] = &record[V]{number: i + 1, time: f.Number(), value: operator.ReadOptional(ctx, f, s.Values).Value}
	}
	links := make([]*link[V], count(f))
	for i := range links {
		var before *link[V]
		if back := f.Number(); back != 0 {
			before = item(f, links[:i], int64(i)+1-back)
		}
		r, step := item(f, records, f.Number()), f.Number()
		if step < 0 || step >= int64(s.Steps) {
			f.Fail(operator.ErrFields)
		}
		links[i] = before.then(int(step), r)
	}
	for state.Timer = f.Number(); len(f.Rest) > 0; {
		a := attempt[V]{first: item(f, records, f.Number()), matched: f.Number() != 0, partials: make([]partial[V], count(f)), complete: make([]*link[V], count(f))}
		for i := range a.partials {
			a.partials[i] = partial[V]{item(f, links, f.Number()), set(f.Number())}
			if a.partials[i].waits&^(awaitsEnd|awaitsNext) >= 1<<s.Steps {
				f.Fail(operator.ErrFields)
			}
		}
		for i := range a.complete {
			a.complete[i] = item(f, links, f.Number())
		}
		if len(a.complete) == 0 && len(a.partials) == 0 {
			f.Fail(operator.ErrFields)
		}
		a.matched = a.matched || len(a.complete) > 0
		state.attempts = append(state.attempts, a)
	}
	return state, f.Err
}
