package avroserde

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/serde/internal/schemas"
	"github.com/kappa/kappa/serde/registry"
)

// Registered writes what Confluent's Avro serializer does: a zero byte, the id that the registry has
// for the schema, and the datum. It reads a record of any schema that Avro's rules can resolve to this
// one, so the schema can evolve. It fails if the schema is not valid or does not fit T.
//
// A time in another unit, or a decimal of another scale, is converted. A record is bad if that would
// not be exact, or if it uses an enum's symbol or a union's branch that this schema lacks.
//
// The schema is JSON, and defines every type that it names. A writer's may refer to other subjects.
//
// A key's bytes hold the id too, so a key's schema can never change, and all who write such keys
// must use exactly the same one.
func Registered[T any](client *registry.Client, schema string) (serde.Serde[T], error) {
	if client == nil {
		return nil, errors.New("the registry's client is nil; make one with registry.New")
	}
	c, err := newCodec[T](schema)
	if err != nil {
		return nil, err
	}
	s := &registered[T]{codec: c, own: reader{bare: c.shape.kind == "bytes"}}
	s.binding = schemas.Bind(hidden.Get(client), schemas.Format[reader]{
		Kind: sr.TypeAvro, Record: c.shape.name, Source: &schemas.Source{Text: schema}, Own: s.own, Reader: s.resolve,
	})
	return s, nil
}

type registered[T any] struct {
	codec[T]
	own     reader
	binding *schemas.Binding[reader]
}

// reader reads one writer's records as the serde's own schema.
type reader struct {
	// conversion is nil if the writer's schema is the same.
	conversion *conversion
	// bare says that the writer's schema is "bytes", which Confluent writes without their length.
	bare bool
}

func (*registered[T]) Name() string { return "registered-avro" }

func (s *registered[T]) Intake() func(*serde.Context, []byte) ([]byte, error) {
	return s.binding.Inline
}

func parseWriter(schema string, referenced []string) (*avro.Schema, error) {
	var named avro.SchemaCache
	for _, text := range referenced {
		if _, err := named.Parse(text); err != nil {
			return nil, err
		}
	}
	return named.Parse(schema)
}

func (s *registered[T]) resolve(schema string, referenced []string) (reader, error) {
	writer, err := parseWriter(schema, referenced)
	if err != nil {
		return reader{}, err
	}
	if bytes.Equal(fingerprint(writer), fingerprint(s.schema)) {
		return s.own, nil
	}
	written, _, err := shapeOf(writer)
	if err == nil {
		err = written.checkHollow()
	}
	if err != nil {
		return reader{}, err
	}
	c := resolver{}.resolve(written, s.shape)
	return reader{c, written.kind == "bytes"}, c.err
}

func (s *registered[T]) Append(ctx *serde.Context, dst []byte, v T) ([]byte, error) {
	out, _, err := s.binding.AppendHeader(ctx, dst)
	if err != nil {
		return dst, err
	}
	start := len(out)
	if out, err = s.encode(ctx, out, v); err != nil {
		return dst, err
	}
	if s.own.bare {
		_, n := binary.Varint(out[start:])
		out = append(out[:start], out[start+n:]...)
	}
	return out, nil
}

func (s *registered[T]) Decode(ctx *serde.Context, src []byte) (none T, _ error) {
	r, datum, err := s.binding.Open(ctx, src)
	if err != nil {
		return none, fmt.Errorf("decode Avro: %w", err)
	}
	if r.bare {
		datum = append(binary.AppendVarint(nil, int64(len(datum))), datum...)
	}
	if r.conversion != nil {
		return s.decodeOther(r.conversion, datum)
	}
	return s.decode(datum)
}
