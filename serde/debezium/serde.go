package debezium

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/serde/internal/connect"
)

// Key reads a table's primary key. K is a struct with a field for each of its columns or, if it has only one, that column's type.
func Key[K any](format Format) serde.Serde[K] {
	assigner := newAssigner()
	assigner.Whole = true
	t := reflect.TypeFor[K]()
	single := t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	return newSerde(format, false, func(value any) (key K, err error) {
		if o, ok := value.(columns.Object); ok && single && len(o.Values) == 1 {
			value = o.Values[0]
		}
		err = assigner.Assign(&key, value)
		return key, err
	})
}

// Row reads each event as the row that it leaves, and a delete as a tombstone, whether or not Debezium writes one after
// it. It also reads what the transform ExtractNewRecordState has made of the events. A truncation is a bad record, since it names no keys.
func Row[V any](format Format) serde.Serde[V] {
	assigner := newAssigner()
	return newSerde(format, true, func(value any) (row V, err error) {
		switch e := eventOf(value); e.op {
		case Snapshot, Create, Update:
			err = assigner.Assign(&row, e.after)
		case Delete:
			err = errors.New("it is a delete, which has no row")
		case Truncate:
			err = errors.New("the table has been truncated, and the event does not say which keys it had; take a new snapshot into a new topic, and use DELETE instead")
		default:
			err = fmt.Errorf("its operation, %.20q, changes no row", e.op)
		}
		return row, err
	})
}

// Op is a kind of change.
type Op string

// The kinds, as Debezium writes them. An update of a primary key is a Delete and a Create.
const (
	// Snapshot is a row that was there when Debezium first read the table.
	Snapshot Op = "r"
	Create   Op = "c"
	Update   Op = "u"
	Delete   Op = "d"
	Truncate Op = "t"
)

// Change is an event in a table.
type Change[V any] struct {
	Op Op `json:"op"`
	// Before and After are nil where there is no row. By default, PostgreSQL reports no earlier row for an update, and
	// only the key of a deleted one, whose other fields are then zero. With REPLICA IDENTITY FULL it reports all.
	Before *V `json:"before,omitempty"`
	After  *V `json:"after,omitempty"`
	// Time is when the database made the change.
	Time time.Time `json:"time"`
}

// Changes reads the events themselves. The tombstone that follows each delete is set aside by the first step that needs
// a value, unless Debezium has tombstones.on.delete=false.
func Changes[V any](format Format) serde.Serde[Change[V]] {
	whole, partial := newAssigner(), newAssigner()
	partial.Lenient = true
	return newSerde(format, false, func(value any) (c Change[V], _ error) {
		e := eventOf(value)
		if e.flattened {
			return c, errors.New("it has no op and source, so it is a row and no event; read it with debezium.Row, or remove the transform ExtractNewRecordState")
		}
		c.Op, c.Time = e.op, e.time
		err := errors.Join(partial.Assign(&c.Before, e.before), whole.Assign(&c.After, e.after))
		return c, err
	})
}

// deletedField is the column by which ExtractNewRecordState may mark a delete.
const deletedField = "__deleted"

type event struct {
	op            Op
	before, after any
	time          time.Time
	// flattened says that the record had only a row.
	flattened bool
}

func eventOf(value any) (e event) {
	o, _ := value.(columns.Object)
	member := func(name string) any { v, _ := o.Get(name); return v }
	op, hasOp := columns.Text(member("op"))
	source, hasSource := member("source").(columns.Object)
	if !hasOp || !hasSource {
		if deleted, _ := columns.Text(member(deletedField)); deleted == "true" || value == nil {
			return event{op: Delete, flattened: true}
		}
		return event{op: Update, after: value, flattened: true}
	}
	millis, _ := source.Get("ts_ms")
	if n, err := strconv.ParseInt(fmt.Sprint(millis), 10, 64); err == nil {
		e.time = time.UnixMilli(n).UTC()
	}
	e.op, e.before, e.after = Op(op), member("before"), member("after")
	return e
}

var units = map[string]time.Duration{"date": columns.Day, "millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond}

func newAssigner() *columns.Assigner {
	return &columns.Assigner{
		Untagged: `set the converter's schemas.enable=true, or tag the field with debezium:"date", "millis", "micros", "nanos" or "scale=N"`,
		Tag: func(f reflect.StructField) columns.Tag {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			hint := f.Tag.Get("debezium")
			tag := columns.Tag{Name: name, Unit: units[hint], JSON: hint == "json"}
			if scale, err := strconv.Atoi(strings.TrimPrefix(hint, "scale=")); err == nil {
				tag.Scale = &scale
			}
			return tag
		},
	}
}

// changeSerde reads Debezium's records, and stores its values as JSON.
type changeSerde[T any] struct {
	stored serde.Serde[T]
	format connect.Format
	// deletes says that a delete is a tombstone.
	deletes bool
	convert func(any) (T, error)
}

func newSerde[T any](format Format, deletes bool, convert func(any) (T, error)) serde.Serde[T] {
	if hidden.Get(format).Read == nil {
		return nil // which the topology reports
	}
	return &changeSerde[T]{serde.JSON[T](), hidden.Get(format), deletes, convert}
}

// own goes before the JSON that the serde writes outside kappa's own topics, and a brace after it.
const own = `{"__kappa":`

func (s *changeSerde[T]) Name() string       { return s.stored.Name() }
func (s *changeSerde[T]) Shape() shape.Shape { return shape.Of(s.stored) }

func (s *changeSerde[T]) Append(ctx *serde.Context, dst []byte, v T) ([]byte, error) {
	if ctx.Internal {
		return s.stored.Append(ctx, dst, v)
	}
	out, err := s.stored.Append(ctx, append(dst, own...), v)
	if err != nil {
		return dst, err
	}
	return append(out, '}'), nil
}

func (s *changeSerde[T]) Decode(ctx *serde.Context, src []byte) (v T, _ error) {
	if ctx.Internal {
		return s.stored.Decode(ctx, src)
	}
	if inner, ok := bytes.CutPrefix(src, []byte(own)); ok && len(inner) > 0 {
		return s.stored.Decode(ctx, inner[:len(inner)-1])
	}
	value, err := s.format.Read(ctx, src)
	if err == nil {
		v, err = s.convert(value)
	}
	if err != nil {
		return *new(T), fmt.Errorf("decode Debezium's record as %v: %w", reflect.TypeFor[T](), err)
	}
	return v, nil
}

func (s *changeSerde[T]) Intake() func(*serde.Context, []byte) ([]byte, error) {
	return func(ctx *serde.Context, src []byte) (inlined []byte, err error) {
		if inlined = src; s.format.Inline != nil {
			inlined, err = s.format.Inline(ctx, src)
		}
		if err != nil || !s.deletes || !s.format.MayDelete(src) || bytes.HasPrefix(src, []byte(own)) {
			return inlined, err
		}
		switch value, err := s.format.Read(ctx, src); {
		case errors.Is(err, serde.ErrTryAgain):
			return nil, err
		case err == nil && eventOf(value).op == Delete:
			return nil, nil
		}
		return inlined, nil
	}
}
