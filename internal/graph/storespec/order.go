package storespec

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/serde"
)

// KeyOrder says how the bytes that a serde gives its keys relate to the order of their values.
type KeyOrder struct {
	kind orderKind
	name string
	// composite is set for keys that end in a window.
	composite CompositeKeys
}

type orderKind int8

const (
	// unordered bytes say nothing of the order.
	unordered orderKind = iota
	// bytewise keys sort as their bytes do.
	bytewise
	// signed keys sort so once their first bit is flipped.
	signed
)

// OrderOf returns the order of the keys of type t that a serde writes.
func OrderOf(keys Named, t reflect.Type) KeyOrder {
	o := KeyOrder{name: keys.Name()}
	o.composite, _ = keys.(CompositeKeys)
	if inner, ok := OptionalOf(t); ok {
		t = inner
	}
	zero := reflect.Zero(t)
	sorted, _ := keys.(serde.Sorted)
	switch format := o.name[strings.LastIndexByte(o.name, '(')+1:]; {
	case sorted != nil && sorted.SortsAsValues():
		o.kind = bytewise
	case o.composite != nil && slices.Contains(plainFormats, strings.TrimRight(format[strings.LastIndexByte(format, ' ')+1:], ")")):
		o.kind = bytewise
	case slices.Contains(plainFormats, o.name):
		o.kind = bytewise
	case zero.CanInt() && slices.Contains(signedFormats, o.name):
		o.kind = signed
	case o.composite != nil, zero.CanInt(), zero.CanUint(), zero.CanFloat(), t.Kind() == reflect.String:
	case !slices.ContainsFunc(taggedFormats, func(name string) bool { return strings.Contains(o.name, name) }):
		// Such a type has no order of its own, so it has the one that its author's serde gives it.
		o.kind = bytewise
	}
	return o
}

// Serdes are known by their names, which stand for their formats.
var (
	plainFormats  = []string{"string", "bytes", "bool", "unit"}
	signedFormats = []string{"int16", "int32", "int64"}
	taggedFormats = []string{"json", "avro", "protobuf"}
)

// Canonical reports that a serde reads each value from one sequence of bytes only.
func Canonical(keys Named) bool {
	if windowed, ok := keys.(WindowedKeys); ok {
		inner, _ := windowed.Split()
		return Canonical(inner)
	}
	return slices.Contains(plainFormats, keys.Name()) || slices.Contains(signedFormats, keys.Name())
}

// OptionalOf returns T if t is a serde.Optional[T].
func OptionalOf(t reflect.Type) (reflect.Type, bool) {
	if t.PkgPath() != reflect.TypeFor[serde.Header]().PkgPath() || !strings.HasPrefix(t.Name(), "Optional[") {
		return nil, false
	}
	return t.Field(0).Type, true
}

// Signed reports that negative keys, whose first bit is set, come before the others.
func (o KeyOrder) Signed() bool { return o.kind == signed }

// CheckRange refuses bounds or a direction that the keys' bytes cannot honour. A nil bound is open.
func (o KeyOrder) CheckRange(from, to []byte, reverse bool) error {
	switch open := from == nil && to == nil; {
	case o.kind != unordered, open && (!reverse || o.composite != nil), o.oneKeysWindows(from, to):
		return nil
	default:
		return o.refusal("keys cannot be scanned in order")
	}
}

func (o KeyOrder) oneKeysWindows(from, to []byte) (same bool) {
	if o.composite != nil && from != nil && to != nil {
		// Bounds that are too short to be keys make it panic.
		_ = usercode.Do(func() error {
			same = bytes.Equal(o.composite.PartitionKey(from), o.composite.PartitionKey(to))
			return nil
		})
	}
	return same
}

// CheckPrefix refuses keys of which one never begins with the bytes of another.
func (o KeyOrder) CheckPrefix() error {
	switch {
	case o.composite != nil:
		return fmt.Errorf("a key of serde %s ends in its window, and is the prefix of no other; scan between two windows of the key", o.name)
	case o.kind == signed:
		return fmt.Errorf("a key of serde %s is a number, and has no prefixes; scan between two numbers", o.name)
	case o.kind == unordered:
		return o.refusal("keys cannot be scanned by a prefix")
	}
	return nil
}

func (o KeyOrder) refusal(what string) error {
	return fmt.Errorf("%s, since the bytes of serde %s do not sort as its values do; scan all keys and pick among them, "+
		"store them with a serde for strings, bytes or integers, or implement serde.Sorted if your own serde does keep the order", what, o.name)
}

// Stretch is the stored keys with From <= key < To. A nil bound is open.
type Stretch struct{ From, To []byte }

// Stretches returns where the keys from from up to to are, in the order in which to scan them.
func (o KeyOrder) Stretches(from, to []byte, reverse bool) []Stretch {
	all := []Stretch{{from, to}}
	if o.kind == signed {
		firstNegative, negative := []byte{0x80}, func(key []byte) bool { return len(key) > 0 && key[0] >= 0x80 }
		switch below, above := from == nil || negative(from), to == nil || !negative(to); {
		case below && above && from == nil:
			all = []Stretch{{firstNegative, nil}, {nil, to}}
		case below && above:
			all = []Stretch{{from, nil}, {nil, to}}
		case below && from == nil:
			all[0].From = firstNegative
		case !below && !above:
			return nil
		}
		if to == nil {
			all[len(all)-1].To = firstNegative
		}
	}
	if reverse {
		slices.Reverse(all)
	}
	return slices.DeleteFunc(all, func(s Stretch) bool { return s.To != nil && bytes.Compare(s.From, s.To) >= 0 })
}

// Rank returns bytes that sort as the key's value does. It also turns such bytes back into the key.
func (o KeyOrder) Rank(key []byte) []byte {
	if o.kind != signed || len(key) == 0 {
		return key
	}
	return append([]byte{key[0] ^ 0x80}, key[1:]...)
}

// CompositeKeys is a key serde that is partitioned by a part of its bytes.
type CompositeKeys interface{ PartitionKey(key []byte) []byte }

// WindowedKeys is a serde of package window, which writes an inner key and then suffix bytes.
type WindowedKeys interface {
	Split() (inner Named, suffix int)
}
