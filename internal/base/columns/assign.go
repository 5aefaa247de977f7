package columns

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// Tag is what a struct's field says of its column.
type Tag struct {
	// Name is "-" for a field that has none.
	Name string
	// Optional says that a null, or a missing column, leaves the field zero.
	Optional bool
	// Unit is what an integer counts that stands for a time, on either side.
	Unit time.Duration
	// Scale is that of a decimal whose digits stand alone, on either side.
	Scale *int
	// JSON says that the field is decoded from a document.
	JSON bool
}

// Assigner puts values into Go types. It is safe for concurrent use.
type Assigner struct {
	// Tag reads a field's. Untagged is the remedy for a value that needs a unit or a scale.
	Tag      func(reflect.StructField) Tag
	Untagged string
	// Lenient leaves a field zero if its column is null or missing.
	Lenient bool
	// Whole refuses a column that no field takes.
	Whole bool

	// fields has the []field of each struct.
	fields sync.Map
}

type field struct {
	Tag
	index  []int
	goName string
}

func (a *Assigner) fieldsOf(t reflect.Type) (fields []field) {
	if known, ok := a.fields.Load(t); ok {
		return known.([]field)
	}
	for f := range t.Fields() {
		switch tag := a.Tag(f); {
		case tag.Name == "-":
		case f.Anonymous && f.Type.Kind() == reflect.Struct && tag.Name == "" && f.Type != timeType:
			for _, inner := range a.fieldsOf(f.Type) {
				inner.index = slices.Concat(f.Index, inner.index)
				fields = append(fields, inner)
			}
		case f.IsExported():
			tag.Name = cmp.Or(tag.Name, f.Name)
			fields = append(fields, field{tag, f.Index, f.Name})
		}
	}
	a.fields.Store(t, fields)
	return fields
}

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
	rawType      = reflect.TypeFor[json.RawMessage]()
)

// Assign sets what to points to, which must be zero.
func (a *Assigner) Assign(to, value any) error {
	return a.assign(reflect.ValueOf(to).Elem(), value, Tag{})
}

func nullable(t reflect.Type) bool {
	return slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface}, t.Kind())
}

func (a *Assigner) assign(to reflect.Value, value any, tag Tag) error {
	t := to.Type()
	switch v := value.(type) {
	case Fault:
		return v.Err
	case nil:
		if !nullable(t) && !tag.Optional && !a.Lenient {
			return fmt.Errorf("it is null, which a %v cannot hold; make the field a pointer", t)
		}
		return nil
	}
	if t.Kind() == reflect.Pointer {
		to.Set(reflect.New(t.Elem()))
		return a.assign(to.Elem(), value, tag)
	}
	document, isJSON := value.(JSON)
	if text, ok := value.(Untyped); ok && tag.JSON {
		document, isJSON = JSON(text), true
	}
	switch {
	case isJSON && t.Kind() != reflect.String && !isBytes(t):
		return json.Unmarshal([]byte(document), to.Addr().Interface())
	case isJSON:
		return a.scalar(to, document, tag)
	case t.Kind() == reflect.Interface || t == rawType:
		text, err := AppendJSON(nil, value)
		if err != nil {
			return err
		}
		exact := json.NewDecoder(bytes.NewReader(text))
		exact.UseNumber()
		return exact.Decode(to.Addr().Interface())
	}
	switch v := value.(type) {
	case Object:
		return a.object(to, v, tag)
	case []any:
		if t.Kind() != reflect.Slice {
			return mismatch(value, t)
		}
		to.Set(reflect.MakeSlice(t, len(v), len(v)))
		for i, element := range v {
			if err := a.assign(to.Index(i), element, tag); err != nil {
				return fmt.Errorf("element %d: %w", i, err)
			}
		}
		return nil
	}
	return a.scalar(to, value, tag)
}

func (a *Assigner) object(to reflect.Value, o Object, tag Tag) error {
	t := to.Type()
	if t.Kind() == reflect.Map {
		to.Set(reflect.MakeMapWithSize(t, len(o.Names)))
		for i, name := range o.Names {
			key, element := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			if err := errors.Join(a.assign(key, name, Tag{}), a.assign(element, o.Values[i], tag)); err != nil {
				return fmt.Errorf("entry %.60q: %w", name, err)
			}
			to.SetMapIndex(key, element)
		}
		return nil
	}
	if t.Kind() != reflect.Struct || len(a.fieldsOf(t)) == 0 && t.NumField() > 0 {
		return mismatch(o, t)
	}
	taken := 0
	for _, f := range a.fieldsOf(t) {
		into, i := to.FieldByIndex(f.index), slices.Index(o.Names, f.Name)
		if i < 0 {
			i = slices.IndexFunc(o.Names, func(name string) bool { return alike(name, f.Name) })
		}
		if i < 0 && into.Kind() != reflect.Pointer && !f.Optional && !a.Lenient {
			return fmt.Errorf("there is no column %q for the field %s, only %q; tag the field with its column's name, or make it a pointer if some rows lack it", f.Name, f.goName, o.Names)
		}
		if i < 0 {
			continue
		}
		if err := a.assign(into, o.Values[i], f.Tag); err != nil {
			return fmt.Errorf("column %s: %w", o.Names[i], err)
		}
		taken++
	}
	if a.Whole && taken < len(o.Names) {
		return fmt.Errorf("%v needs a field for each of the columns %q", t, o.Names)
	}
	return nil
}

// alike compares names without regard to case or underscores.
func alike(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, "_", ""), strings.ReplaceAll(b, "_", ""))
}

func isBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8
}

func mismatch(value any, t reflect.Type) error {
	kind, fits := "text", "string"
	switch value.(type) {
	case Object:
		kind, fits = "a struct or a map", "struct or map"
	case []any:
		kind, fits = "a list", "slice"
	case []byte:
		kind, fits = "bytes", "[]byte"
	case bool:
		kind, fits = "a boolean", "bool"
	case Number, float32, float64:
		kind, fits = "a number", "float64, json.Number or *big.Rat"
	case time.Time, Date, Local:
		kind, fits = "a date or a timestamp", "time.Time"
	case time.Duration:
		kind, fits = "a time of day or a duration", "time.Duration"
	}
	return fmt.Errorf("it is %s that a %v cannot hold; make the field a %s", kind, t, fits)
}
