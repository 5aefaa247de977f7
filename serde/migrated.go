package serde

import (
	"fmt"

	"github.com/kappa/kappa/internal/base/shape"
)

// Migrated returns a serde for a store whose values have had another type. It reads what earlier wrote, and
// converts that when it is met, so the application does not stop. convert must be pure.
//
// Old values stay in the store until their keys next change, so keep the call for as long as the store. For a
// further change, pass the result as earlier. In your own topics it reads and writes as current does. It
// cannot be used for keys, and goes inside a [Nullable].
func Migrated[Old, New any](earlier Serde[Old], current Serde[New], convert func(Old) New) Serde[New] {
	if earlier == nil || current == nil || convert == nil {
		return nil // which the topology reports
	}
	return &migrated[Old, New]{earlier, current, convert, len(shape.Of(earlier))}
}

type migrated[Old, New any] struct {
	earlier Serde[Old]
	current Serde[New]
	convert func(Old) New
	version int
}

// Name stays, since the old bytes can still be read.
func (s *migrated[Old, New]) Name() string { return s.earlier.Name() }

func (s *migrated[Old, New]) Shape() shape.Shape {
	all := append(shape.Of(s.earlier), shape.Of(s.current)...)
	if last := &all[len(all)-1]; len(all) > s.version+1 || len(all) > shape.MaxVersions {
		last.Loss, last.Type = fmt.Sprintf("serde.Migrated takes up to %d versions, and all but the last in its first argument", shape.MaxVersions), nil
	}
	return all
}

func (s *migrated[Old, New]) Intake() func(*Context, []byte) ([]byte, error) {
	return intakeOf(s.current)
}

// Current returns the serde that writes the values without their version.
func (s *migrated[Old, New]) Current() Serde[New] { return s.current }

func (s *migrated[Old, New]) Append(ctx *Context, dst []byte, v New) ([]byte, error) {
	if ctx.Internal {
		dst = shape.AppendVersion(dst, s.version)
	}
	return s.current.Append(ctx, dst, v)
}

func (s *migrated[Old, New]) Decode(ctx *Context, src []byte) (v New, _ error) {
	if !ctx.Internal {
		return s.current.Decode(ctx, src)
	}
	switch version, value := shape.CutVersion(src); {
	case version == s.version:
		return s.current.Decode(ctx, value)
	case version > s.version:
		return v, fmt.Errorf("the value has version %d of its type, and this program knows %d; deploy the later program", version+1, s.version+1)
	}
	old, err := s.earlier.Decode(ctx, src)
	if err != nil {
		return v, err
	}
	return s.convert(old), nil
}
