package conformance

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kappa/kappa/serde"
)

// The user functions of the topologies. Operators.java has the same ones.

func text(v string) string { return cmp.Or(v, "-") }

func pair(l, r string) string { return text(l) + "+" + text(r) }

func inner(_, l, r string) string { return pair(l, r) }

func leftOuter(_, l string, r serde.Optional[string]) string { return pair(l, r.Value) }

func fullOuter(_ string, l, r serde.Optional[string]) string { return pair(l.Value, r.Value) }

// letter is the key that a value names, for a change of key, a group or a lookup.
func letter(v string) string {
	if v == null || v[0] == 'z' {
		return null
	}
	return v[:1]
}

func byLetter(_, v string) string { return letter(v) }

func reference(_, v string) (string, bool) { return letter(v), letter(v) != null }

func keeps(_, v string) bool { return letter(v) != "a" }

func copies(k, v string) []string {
	if !keeps(k, v) {
		return nil
	}
	return []string{text(v), text(v) + "'"}
}

func zero() string { return "0" }

// appendValue depends on order, and deletes the row at some values.
func appendValue(all, v string) string {
	if letter(v) == "c" {
		return null
	}
	return all + v
}

func members(set string) []string {
	return strings.FieldsFunc(set, func(r rune) bool { return r == ',' })
}

// union keeps a sorted multiset, which shows exactly which records an aggregate holds.
func union(x, y string) string {
	return strings.Join(slices.Sorted(slices.Values(append(members(x), members(y)...))), ",")
}

func without(set, v string) string {
	all := members(set)
	if i := slices.Index(all, v); i >= 0 {
		all = slices.Delete(all, i, i+1)
	}
	return strings.Join(all, ",")
}

// nullable writes the empty string as a null. It does what serde.Nullable would, without
// compiling every operator for further types.
type nullable struct{ serde.Serde[string] }

func (nullable) IsNull(v string) bool { return v == null }

func (nullable) Null() string { return null }

var (
	plain                      = serde.String()
	orNull serde.Serde[string] = nullable{plain}
)
