package avroserde

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/serde/debezium"
	"github.com/kappa/kappa/serde/internal/connect"
	"github.com/kappa/kappa/serde/internal/schemas"
	"github.com/kappa/kappa/serde/registry"
)

// Debezium is the format, for package debezium, of a Kafka Connect converter that writes Avro as Confluent's does. It reads
// each record by the schema that wrote it, so you give it none, and the table's columns may change.
func Debezium(client *registry.Client) debezium.Format {
	if client == nil {
		return debezium.Format{} // which the topology reports
	}
	binding := schemas.Bind(hidden.Get(client), schemas.Format[*connectReader]{Kind: sr.TypeAvro, Record: "a change", Reader: newConnectReader})
	return hidden.In[debezium.Format](connect.Format{
		Inline: binding.Inline, MayDelete: func([]byte) bool { return true },
		Read: func(ctx *serde.Context, src []byte) (any, error) {
			r, datum, err := binding.Open(ctx, src)
			if err != nil || r == nil {
				return nil, cmp.Or(err, errors.New("it names no schema"))
			}
			c := cursor{src: datum}
			value := r.value(&c, r.root)
			if c.err == nil && len(c.src) > 0 {
				return nil, fmt.Errorf("%d bytes follow the datum, so another schema may have written it", len(c.src))
			}
			return value, c.err
		},
	})
}

// connectReader reads the data of one schema as the values of package columns.
type connectReader struct {
	root  *shape
	types map[*shape]connect.Type
}

func newConnectReader(schema string, referenced []string) (*connectReader, error) {
	writer, err := parseWriter(schema, referenced)
	if err != nil {
		return nil, err
	}
	r := &connectReader{types: map[*shape]connect.Type{}}
	if r.root, _, err = shapeOf(writer); err != nil {
		return nil, err
	}
	r.note(r.root)
	return r, r.root.checkHollow()
}

// note finds what the converter has kept of Connect's schemas.
func (r *connectReader) note(s *shape) {
	if _, seen := r.types[s]; seen {
		return
	}
	var t connect.Type
	if t.Name, _ = s.node.Props["connect.name"].(string); t.Name == "" && s.kind == "record" {
		t.Name = s.name
	}
	if s.node.LogicalType == "decimal" {
		t = connect.Type{Name: connect.DecimalName, Parameters: map[string]string{"scale": strconv.Itoa(s.node.Scale)}}
	}
	r.types[s] = t
	for _, part := range s.parts {
		r.note(part)
	}
}

func (r *connectReader) value(c *cursor, s *shape) (value any) {
	switch s.kind {
	case "null":
	case "int", "long":
		value = columns.Int(c.long())
	case "string":
		value = string(c.take(c.long()))
	case "bytes":
		value = c.take(c.long())
	case "enum":
		if i, ok := c.index(len(s.node.Symbols)); ok {
			value = s.node.Symbols[i]
		}
	case "record", "union", "array", "map":
		if c.enter() {
			value = r.parts(c, s)
		}
		c.depth--
	default:
		value = fixedValue(s, c.take(int64(s.size)))
	}
	if s.kind == "union" {
		return value
	}
	return r.types[s].Meaning(value)
}

func fixedValue(s *shape, b []byte) any {
	switch {
	case len(b) < s.size:
		return nil // the cursor has failed
	case s.kind == "boolean":
		return b[0] != 0
	case s.kind == "float":
		return math.Float32frombits(binary.LittleEndian.Uint32(b))
	case s.kind == "double":
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return b
}

func (r *connectReader) parts(c *cursor, s *shape) any {
	var o columns.Object
	switch s.kind {
	case "union":
		if i, ok := c.index(len(s.parts)); ok {
			return r.value(c, s.parts[i])
		}
		return nil
	case "record":
		for i, part := range s.parts {
			o.Add(s.node.Fields[i].Name, r.value(c, part))
		}
		return o
	}
	o.Values = []any{}
	c.items(func(n int64) {
		for ; n > 0 && c.err == nil; n-- {
			if s.kind == "map" {
				o.Names = append(o.Names, string(c.take(c.long())))
			}
			o.Values = append(o.Values, r.value(c, s.parts[0]))
		}
	})
	if s.kind == "array" {
		return o.Values
	}
	return o
}
