package schemas

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/internal/base/schemaid"
	"github.com/kappa/kappa/serde"
)

// A record begins with a zero and its schema's id, in four bytes, big-endian; or with a one and its schema's GUID.
const (
	headerSize     = 5
	guidHeaderSize = 17
)

// sizeOfHeader returns 0 if b begins with none.
func sizeOfHeader(b []byte) int {
	switch {
	case len(b) >= headerSize && b[0] == 0:
		return headerSize
	case len(b) >= guidHeaderSize && b[0] == 1:
		return guidHeaderSize
	}
	return 0
}

// Format describes a serde's own schema. An R reads the records of one schema.
type Format[R any] struct {
	Kind sr.SchemaType
	// Record is the full name of the schema's type.
	Record string
	// Source is nil for a serde that only reads, and reads each record by its writer's schema.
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
	own     cache[place, published[R]]
	readers cache[sighting, R]
	// keyID is the id that keys have been written with, or 0.
	keyID atomic.Int32
}

// place is a [serde.Context] without its headers.
type place struct {
	topic           string
	internal, isKey bool
}

func placeOf(ctx *serde.Context) place { return place{ctx.Topic, ctx.Internal, ctx.IsKey} }

// sighting is an id where it was read. In another place, it may be another context's.
type sighting struct {
	place
	// id is 0 if guid stands in its place.
	id   int32
	guid columns.UUID
}

func (s sighting) schema() string {
	if s.id == 0 {
		return s.guid.String()
	}
	return strconv.Itoa(int(s.id))
}

// published is the serde's own schema under one subject.
type published[R any] struct {
	id     int32
	reader R
}

// Bind makes no request.
func Bind[R any](c *Client, f Format[R]) *Binding[R] { return &Binding[R]{client: c, format: f} }

// AppendHeader appends the header of a record of the serde's own schema, and returns the reader of
// the registry's copy of it. Without a topic, kappa is only copying a value: there is no subject, and the id is 0.
func (b *Binding[R]) AppendHeader(ctx *serde.Context, dst []byte) (_ []byte, reader R, err error) {
	p := published[R]{reader: b.format.Own}
	if ctx.Topic != "" {
		if p, err = b.own.get(placeOf(ctx), b.publish); err != nil {
			return dst, reader, err
		}
	}
	return binary.BigEndian.AppendUint32(append(dst, 0), uint32(p.id)), p.reader, nil
}

func (b *Binding[R]) subject(at place) string {
	return b.client.settings.Subject(serde.Context{Topic: at.topic, Internal: at.internal, IsKey: at.isKey}, b.format.Record)
}

func (b *Binding[R]) publish(at place) (published[R], error) {
	subject := b.subject(at)
	p, err := b.publishUnder(subject, at.isKey)
	// Joins compare and place keys that were written for different topics.
	if err == nil && at.isKey && !b.keyID.CompareAndSwap(0, p.id) && b.keyID.Load() != p.id {
		err = fmt.Errorf("its id is %d here and %d under another subject, so equal keys would differ; "+
			"register exactly the same schema under both", p.id, b.keyID.Load())
	}
	if err != nil {
		return p, wait(fmt.Errorf("schema registry: %s under subject %q: %w", b.format.Record, subject, err))
	}
	return p, nil
}

func (b *Binding[R]) publishUnder(subject string, isKey bool) (p published[R], _ error) {
	c, kind := b.client, b.format.Kind
	if err := c.checkWriting(subject); err != nil {
		return p, err
	}
	found, err := publisher{c, kind, c.settings.LookupOnly, map[string]int{}}.publish(subject, b.format.Source, isKey)
	if err != nil {
		return p, err
	}
	// A registry can add rules to a schema as it registers it.
	s, err := c.schemaByID(found.ID, subject, kind)
	if err == nil {
		err = c.checkRules(s, onWrite)
	}
	if p.id = int32(found.ID); err == nil {
		p.reader, err = b.format.Reader(s.Schema.Schema, nil)
	}
	return p, err
}

// Inline returns src behind what a header of its record says of its schema, if one does. It never fails.
func (b *Binding[R]) Inline(ctx *serde.Context, src []byte) ([]byte, error) {
	// Of several, the last counts. A record in one of kappa's own topics may still have its input's.
	for i := len(ctx.Headers) - 1; i >= 0 && !ctx.Internal; i-- {
		if ctx.Headers[i].Key != schemaid.Header(ctx.IsKey) {
			continue
		}
		switch id := ctx.Headers[i].Value; {
		case sizeOfHeader(id) == 0:
			return src, nil
		case sizeOfHeader(id) == len(id) && b.format.Kind == sr.TypeProtobuf:
			// Without indexes, it is the first message.
			return slices.Concat(id, []byte{0}, src), nil
		default:
			return slices.Concat(id, src), nil
		}
	}
	return src, nil
}

// Open returns the reader that the record's schema calls for, and the bytes after the schema's id.
func (b *Binding[R]) Open(ctx *serde.Context, src []byte) (reader R, rest []byte, err error) {
	switch src, _ = b.Inline(ctx, src); sizeOfHeader(src) {
	case 0:
		return reader, nil, errors.New("it does not begin with a zero byte and a schema's id, and no header has one; if its writer uses no schema registry, read it with Plain")
	case guidHeaderSize:
		reader, err = b.readers.get(sighting{place: placeOf(ctx), guid: columns.UUID(src[1:])}, b.fetch)
		return reader, src[guidHeaderSize:], err
	}
	id := int32(binary.BigEndian.Uint32(src[1:]))
	if id < 0 || id == 0 && ctx.Topic != "" {
		return reader, nil, fmt.Errorf("its schema's id is %d, which no registry gives", id)
	}
	if id == 0 {
		return b.format.Own, src[headerSize:], nil
	}
	reader, err = b.readers.get(sighting{place: placeOf(ctx), id: id}, b.fetch)
	return reader, src[headerSize:], err
}

func (b *Binding[R]) fetch(at sighting) (reader R, err error) {
	id, kind := at.schema(), b.format.Kind
	var s stored
	if at.id == 0 {
		s, err = b.client.schemaByGUID(id, b.subject(at.place), kind)
	} else {
		s, err = b.client.schemaByID(int(at.id), b.subject(at.place), kind)
	}
	if is(err, sr.ErrSchemaNotFound) {
		return reader, b.Unknown(fmt.Errorf("the schema registry has no schema %s, and may not be the writer's", id))
	}
	var referenced []string
	if err == nil && s.Type == sr.TypeAvro && s.Type == kind {
		referenced, err = b.client.referenced(s)
	}
	// What is in kappa's own topics was written without rules, whatever its schema says.
	if err == nil && s.Type == kind && !at.internal {
		err = b.client.checkReading(s, kind, b.format.Source)
	}
	if err != nil {
		return reader, wait(fmt.Errorf("schema registry: reading schema %s: %w", id, err))
	}
	if s.Type != kind {
		err = fmt.Errorf("it is %v, not %v", s.Type, kind)
	} else if reader, err = b.format.Reader(s.Schema.Schema, referenced); err == nil {
		return reader, nil
	}
	return reader, b.Unknown(fmt.Errorf("schema %s cannot be read as %s: %w", id, b.format.Record, err))
}

// Unknown returns the error for a record whose schema is missing, or is not one that the serde can
// read. That is how a stray record looks, but also how all look if the registry or the serde is wrong.
func (b *Binding[R]) Unknown(cause error) error {
	if b.client.settings.RejectUnknown {
		return cause
	}
	return wait(fmt.Errorf("%w; check the registry's URL and the serde, or set RejectUnknown to treat such records as bad", cause))
}
