// Package intake puts a record of a user's topic into the form that the rest of kappa expects, as it is read: the id
// of its schema is with its bytes and not in a header, and a delete has a null value.
package intake

import (
	"slices"

	"github.com/kappa/kappa/internal/base/schemaid"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/serde"
)

// Func returns bytes that decode without the record's headers, or nil if they stand for a null. It leaves bytes that
// it cannot read as they are, and fails only with serde.ErrTryAgain.
type Func = func(ctx *serde.Context, src []byte) ([]byte, error)

// Of returns a serde's Func, or nil if it needs none.
func Of(s any) Func {
	if s, ok := s.(interface{ Intake() Func }); ok {
		return s.Intake()
	}
	return nil
}

// Intake is that of one topic. It is safe for concurrent use.
type Intake struct {
	topic        string
	keys, values Func
}

// New returns nil if neither serde needs one.
func New(topic string, keys, values any) *Intake {
	if in := (&Intake{topic, Of(keys), Of(values)}); in.keys != nil || in.values != nil {
		return in
	}
	return nil
}

// Apply may replace the record's key, value and headers, and alters none of their memory. A nil Intake does nothing.
// To apply it twice is to apply it once.
func (in *Intake) Apply(r *wire.Record) error {
	if in == nil {
		return nil
	}
	if err := in.part(r, &r.Key, in.keys, true); err != nil {
		return err
	}
	return in.part(r, &r.Value, in.values, false)
}

func (in *Intake) part(r *wire.Record, part *[]byte, apply Func, isKey bool) error {
	if apply == nil {
		return nil
	}
	if *part != nil {
		b, err := apply(&serde.Context{Topic: in.topic, IsKey: isKey, Headers: r.Headers}, *part)
		if err != nil {
			return err
		}
		*part = b
	}
	// On an output, the header would name the wrong schema.
	if names := func(h serde.Header) bool { return h.Key == schemaid.Header(isKey) }; slices.ContainsFunc(r.Headers, names) {
		r.Headers = slices.DeleteFunc(slices.Clone(r.Headers), names)
	}
	return nil
}
