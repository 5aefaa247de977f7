package parquetrows

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kappa/kappa/internal/base/columns"
)

// maxDepth bounds the nesting of a schema.
const maxDepth = 100

// node is a field of a file's schema.
type node struct {
	optional, repeated bool
	// defined and repeats are its definition and repetition levels.
	defined, repeats int
	// Its leaves are the columns in [first, end).
	first, end int
	names      []string
	fields     []*node
	// leaf is nil for a group. collect is nil unless that is a list or a map, and is given what its one field repeats.
	leaf    func(parquet.Value) any
	collect func([]any) any
}

type builder struct{ leaves int }

func (b *builder) node(c *parquet.Column, defined, repeats, depth int) (*node, error) {
	n := &node{optional: depth > 0 && c.Optional(), repeated: depth > 0 && c.Repeated(), defined: defined, repeats: repeats, first: b.leaves}
	if n.optional || n.repeated {
		n.defined++
	}
	if n.repeated {
		n.repeats++
	}
	if c.Leaf() {
		n.leaf = leafOf(c)
		b.leaves++
	} else if depth > maxDepth || len(c.Columns()) == 0 {
		return nil, fmt.Errorf("the group %s is empty, or nested more than %d deep", c.Name(), maxDepth)
	}
	for _, inner := range c.Columns() {
		field, err := b.node(inner, n.defined, n.repeats, depth+1)
		if err != nil {
			return nil, err
		}
		n.names, n.fields = append(n.names, inner.Name()), append(n.fields, field)
	}
	if n.end = b.leaves; len(n.fields) == 1 && n.fields[0].repeated {
		n.collect = collectorOf(c, n.fields[0])
	}
	return n, nil
}

// Logical returns a pointer to one of package format's logical types, or nil.
func Logical(n parquet.Node) any {
	if logical := n.Type().LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

// collectorOf follows Parquet's rules for the lists of older writers too, in which the repeated field is itself the element.
func collectorOf(c *parquet.Column, repeated *node) func([]any) any {
	name := c.Columns()[0].Name()
	switch Logical(c).(type) {
	case *format.ListType:
		wrapped := len(repeated.fields) == 1 && name != "array" && name != c.Name()+"_tuple"
		return func(items []any) any {
			for i := 0; i < len(items) && wrapped; i++ {
				items[i] = items[i].(columns.Object).Values[0]
			}
			return items
		}
	case *format.MapType:
		if len(repeated.fields) != 2 {
			return nil
		}
		return func(items []any) any {
			var entries columns.Object
			for _, item := range items {
				pair := item.(columns.Object).Values
				key, ok := columns.Text(pair[0])
				if !ok {
					return columns.Fault{Err: errors.New("the map's keys are neither text nor numbers; leave the column out")}
				}
				entries.Add(key, pair[1])
			}
			return entries
		}
	}
	return nil
}

// assembler has what is left of a row's values, by column.
type assembler [][]parquet.Value

func (a assembler) field(n *node) any {
	if a[n.first][0].DefinitionLevel() < n.defined {
		for column := n.first; column < n.end; column++ {
			a[column] = a[column][1:]
		}
		if n.repeated {
			return []any{}
		}
		return nil
	}
	if !n.repeated {
		return a.value(n)
	}
	items := []any{a.value(n)}
	for len(a[n.first]) > 0 && a[n.first][0].RepetitionLevel() == n.repeats {
		items = append(items, a.value(n))
	}
	return items
}

func (a assembler) value(n *node) any {
	switch {
	case n.leaf != nil:
		v := a[n.first][0]
		a[n.first] = a[n.first][1:]
		return n.leaf(v)
	case n.collect != nil:
		return n.collect(a.field(n.fields[0]).([]any))
	}
	return a.group(n)
}

func (a assembler) group(n *node) columns.Object {
	o := columns.Object{Names: n.names, Values: make([]any, len(n.fields))}
	for i, field := range n.fields {
		o.Values[i] = a.field(field)
	}
	return o
}
