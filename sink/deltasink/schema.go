package deltasink

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kappa/kappa/internal/tool/parquetrows"
)

// dataType is one of Delta's. A primitive has only a Type, and is written as that.
type dataType struct {
	Type              string    `json:"type"`
	Fields            []column  `json:"fields,omitempty"`
	ElementType       *dataType `json:"elementType,omitempty"`
	ContainsNull      *bool     `json:"containsNull,omitempty"`
	KeyType           *dataType `json:"keyType,omitempty"`
	ValueType         *dataType `json:"valueType,omitempty"`
	ValueContainsNull *bool     `json:"valueContainsNull,omitempty"`
}

type column struct {
	Name     string                     `json:"name"`
	Type     dataType                   `json:"type"`
	Nullable bool                       `json:"nullable"`
	Metadata map[string]json.RawMessage `json:"metadata"`
}

type compoundType dataType

func (t dataType) MarshalJSON() ([]byte, error) {
	if t.Fields == nil && t.ElementType == nil && t.KeyType == nil {
		return json.Marshal(t.Type)
	}
	return json.Marshal(compoundType(t))
}

func (t *dataType) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte(`"`)) {
		return json.Unmarshal(text, &t.Type)
	}
	return json.Unmarshal(text, (*compoundType)(t))
}

// typeOf returns the type of what is written to a node.
func typeOf(n parquet.Node) (t dataType, err error) {
	if n.Repeated() {
		return t, errors.New(`Delta needs a slice to have the tag's option "list"`) //nolint:staticcheck // it begins with a name
	}
	if n.Leaf() {
		t.Type, err = primitiveOf(n)
		return t, err
	}
	switch parquetrows.Logical(n).(type) {
	case *format.ListType:
		element := n.Fields()[0].Fields()[0]
		inner, err := typeOf(element)
		return dataType{Type: "array", ElementType: &inner, ContainsNull: new(element.Optional())}, err
	case *format.MapType:
		pair := n.Fields()[0].Fields()
		key, keyErr := typeOf(pair[0])
		value, valueErr := typeOf(pair[1])
		return dataType{Type: "map", KeyType: &key, ValueType: &value, ValueContainsNull: new(pair[1].Optional())}, errors.Join(keyErr, valueErr)
	case nil:
	default:
		return t, errors.New("a variant is not supported; use the json tag")
	}
	t.Type = "struct"
	for _, f := range n.Fields() {
		c := column{Name: f.Name(), Nullable: f.Optional(), Metadata: map[string]json.RawMessage{}}
		if c.Type, err = typeOf(f); strings.ContainsAny(c.Name, " ,;{}()\n\t=") || t.find(c.Name) != nil {
			err = errors.New("a name may have no space or punctuation, and must differ from the others in more than case; rename it")
		}
		if err != nil {
			return t, fmt.Errorf("column %s: %w", c.Name, err)
		}
		t.Fields = append(t.Fields, c)
	}
	return t, nil
}

func primitiveOf(n parquet.Node) (string, error) {
	switch logical := parquetrows.Logical(n).(type) {
	case nil:
		physical := map[parquet.Kind]string{
			parquet.Boolean: "boolean", parquet.Int32: "integer", parquet.Int64: "long", parquet.Float: "float", parquet.Double: "double", parquet.ByteArray: "binary",
		}
		if name, ok := physical[n.Type().Kind()]; ok {
			return name, nil
		}
	case *format.StringType:
		return "string", nil
	case *format.DateType:
		return "date", nil
	case *format.DecimalType:
		if logical.Precision <= 38 {
			return fmt.Sprintf("decimal(%d,%d)", logical.Precision, logical.Scale), nil
		}
	case *format.IntType:
		if logical.IsSigned {
			return map[int8]string{8: "byte", 16: "short", 32: "integer", 64: "long"}[logical.BitWidth], nil
		}
	case *format.TimestampType:
		if logical.IsAdjustedToUTC && parquetrows.Unit(logical.Unit) == time.Microsecond {
			return "timestamp", nil
		}
	}
	return "", fmt.Errorf("a Delta table has no %v; use a signed integer, a float, a bool, a string, a []byte, a decimal, a date, or a time.Time in microseconds", n.Type())
}

func (t dataType) find(name string) *column {
	if i := slices.IndexFunc(t.Fields, func(c column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return &t.Fields[i]
	}
	return nil
}

// relaxed returns the type with every column nullable, so that a row may later lose one or make it a pointer.
func (t dataType) relaxed() dataType {
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Nullable, t.Fields[i].Type = true, t.Fields[i].Type.relaxed()
	}
	return t
}

var errNullable = errors.New("it may be null in a row, and is NOT NULL in the table; make the field no pointer and not optional")

// takes fails unless a table's type holds all values of a row's.
func (t dataType) takes(row dataType) error {
	admits := func(table, row *bool) bool { return table == nil || *table || !*row }
	switch {
	case strings.ReplaceAll(t.Type, " ", "") != row.Type:
		return fmt.Errorf("it is a %s in the table, and a %s in the row; change the field's type", t.Type, row.Type)
	case t.ElementType != nil && !admits(t.ContainsNull, row.ContainsNull), t.ValueType != nil && !admits(t.ValueContainsNull, row.ValueContainsNull):
		return errNullable
	case t.ElementType != nil:
		return t.ElementType.takes(*row.ElementType)
	case t.KeyType != nil && t.ValueType != nil:
		return errors.Join(t.KeyType.takes(*row.KeyType), t.ValueType.takes(*row.ValueType))
	}
	var errs []error
	for _, c := range row.Fields {
		if found := t.find(c.Name); found == nil || found.Name != c.Name {
			errs = append(errs, fmt.Errorf("the table has no column %s; add it with ALTER TABLE, or tag the field with a column's exact name", c.Name))
		}
	}
	for _, c := range t.Fields {
		if err := c.takes(row.find(c.Name)); err != nil {
			errs = append(errs, fmt.Errorf("column %s: %w", c.Name, err))
		}
	}
	return errors.Join(errs...)
}

// takes is given nil if the row lacks the column.
func (c column) takes(field *column) error {
	for key := range c.Metadata {
		if key == "delta.invariants" || key == "delta.generationExpression" || strings.HasPrefix(key, "delta.identity.") {
			return fmt.Errorf("it has %s, which the sink cannot compute or check; write to a table without that", key)
		}
	}
	switch {
	case field == nil && !c.Nullable:
		return errors.New("it is NOT NULL, and the row lacks it; add a field")
	case field == nil:
		return nil
	case field.Nullable && !c.Nullable:
		return errNullable
	}
	return c.Type.takes(field.Type)
}

// features are those that ask nothing of a writer who only appends, or that are refused where a table uses them.
var features = []string{
	"appendOnly", "invariants", "checkConstraints", "changeDataFeed", "generatedColumns", "columnMapping", "identityColumns",
	"deletionVectors", "timestampNtz", "vacuumProtocolCheck",
}

// check fails if the table asks its writers for something that the sink does not do.
func (p *protocol) check(m *metadata) error {
	refuse := func(what string) error {
		return fmt.Errorf("the table has %s, which the sink does not support; drop that, or append to a plain table and merge from there", what)
	}
	if p.MinReaderVersion > 3 || p.MinWriterVersion > 7 {
		return refuse(fmt.Sprintf("protocol %d/%d", p.MinReaderVersion, p.MinWriterVersion))
	}
	for _, feature := range slices.Concat(p.ReaderFeatures, p.WriterFeatures) {
		if !slices.Contains(features, feature) {
			return refuse("the feature " + feature)
		}
	}
	for key, value := range m.Configuration {
		if strings.HasPrefix(key, "delta.constraints.") || key == "delta.columnMapping.mode" && value != "none" {
			return refuse(key)
		}
	}
	return nil
}
