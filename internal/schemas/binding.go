package schemas

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kappa/kappa/serde"
)

// A record begins with a zero and its schema's id, in four bytes, big-endian.
const headerSize = 5

// Format describes a serde's own schema. An R reads the records of one schema.
type Format[R any] struct {
	Kind sr.SchemaType
	// Record is the full name of the schema's type.
	Record string
	Source *Source
	// Own reads records that are known to be of Source.
	Own R
	// Reader is given a writer's schema and, for Avro, those that it refers to, in an order in which
	// they can be parsed. It fails if the serde cannot read such records.
	Reader func(schema string, referenced []string) (R, error)
}

// Binding is one serde's view of a registry. It is safe for concurrent use.
type Binding[R any] struct {
	client  *Client
	format  Format[R]
	ids     cache[place, int32]
	readers cache[int32, R]
	// keyID is the id that keys have been written with, or 0.
	keyID atomic.Int32
}

// place is a [serde.Context] without its headers.
type place struct {
	topic           string
	internal, isKey bool
}

// Bind makes no request.
func Bind[R any](c *Client, f Format[R]) *Binding[R] { return &Binding[R]{client: c, format: f} }

// AppendHeader appends the header of a record of the serde's own schema, and returns the id in it.
// Without a topic, kappa is only copying a value: there is no subject, and the id is 0.
func (b *Binding[R]) AppendHeader(ctx *serde.Context, dst []byte) (_ []byte, id int32, err error) {
	if ctx.Topic != "" {
		if id, err = b.ids.get(place{ctx.Topic, ctx.Internal, ctx.IsKey}, b.publish); err != nil {
			return dst, 0, err
		}
	}
	return binary.BigEndian.AppendUint32(append(dst, 0), uint32(id)), id, nil
}

func (b *Binding[R]) publish(at place) (int32, error) {
	subject := b.client.settings.Subject(serde.Context{Topic: at.topic, Internal: at.internal, IsKey: at.isKey}, b.format.Record)
	found, err := b.client.publish(subject, b.format.Kind, b.format.Source, at.isKey)
	id := int32(found)
	// Joins compare and place keys that were written for different topics.
	if err == nil && at.isKey && !b.keyID.CompareAndSwap(0, id) && b.keyID.Load() != id {
		err = fmt.Errorf("its id is %d here and %d under another subject, so equal keys would differ; "+
			"register exactly the same schema under both", id, b.keyID.Load())
	}
	if err != nil {
		return 0, wait(fmt.Errorf("schema registry: %s under subject %q: %w", b.format.Record, subject, err))
	}
	return id, nil
}

// Open returns the reader that src's header calls for, and the bytes after the header.
func (b *Binding[R]) Open(ctx *serde.Context, src []byte) (reader R, rest []byte, err error) {
	if len(src) < headerSize || src[0] != 0 {
		return reader, nil, errors.New("it does not begin with a zero byte and a schema's id; if its writer uses no schema registry, read it with Plain")
	}
	id := int32(binary.BigEndian.Uint32(src[1:]))
	if id < 0 || id == 0 && ctx.Topic != "" {
		return reader, nil, fmt.Errorf("its schema's id is %d, which no registry gives", id)
	}
	reader, err = b.Reader(id)
	return reader, src[headerSize:], err
}

// Reader returns the reader of a schema's records.
func (b *Binding[R]) Reader(id int32) (R, error) {
	if id == 0 {
		return b.format.Own, nil
	}
	return b.readers.get(id, b.fetch)
}

func (b *Binding[R]) fetch(id int32) (reader R, err error) {
	s, err := b.client.schemaByID(int(id), b.format.Kind)
	if is(err, sr.ErrSchemaNotFound) {
		return reader, b.Unknown(fmt.Errorf("the schema registry has no schema %d, and may not be the writer's", id))
	}
	var referenced []string
	if err == nil && s.Type == sr.TypeAvro && s.Type == b.format.Kind {
		referenced, err = b.client.referenced(s)
	}
	if err != nil {
		return reader, wait(fmt.Errorf("schema registry: schema %d: %w", id, err))
	}
	if s.Type != b.format.Kind {
		err = fmt.Errorf("it is %v, not %v", s.Type, b.format.Kind)
	} else if reader, err = b.format.Reader(s.Schema, referenced); err == nil {
		return reader, nil
	}
	return reader, b.Unknown(fmt.Errorf("schema %d cannot be read as %s: %w", id, b.format.Record, err))
}

// Unknown returns the error for a record whose schema is missing, or is not one that the serde can
// read. That is how a stray record looks, but also how all look if the registry or the serde is wrong.
func (b *Binding[R]) Unknown(cause error) error {
	if b.client.settings.RejectUnknown {
		return cause
	}
	return wait(fmt.Errorf("%w; check the registry's URL and the serde, or set RejectUnknown to treat such records as bad", cause))
}
