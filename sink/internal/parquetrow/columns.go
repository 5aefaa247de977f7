package parquetrow

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kappa/kappa/internal/tool/parquetrows"
	"github.com/kappa/kappa/sink/internal/jsoncheck"
)

// check fails for a value that parquet-go would write wrongly, or that readers would refuse.
type check func(reflect.Value) error

// survey walks a row's type beside its schema. It refuses a type that parquet-go cannot write whole.
type survey struct {
	// tags replace those of the struct's fields.
	tags []parquet.StructTagOption
	// micros has the replacements that give each time without a stated unit microseconds. With
	// parquet-go's nanoseconds a time must be between the years 1678 and 2262.
	micros []parquet.WriterOption
}

func (s *survey) run(row reflect.Type) (check, error) {
	var options []parquet.SchemaOption
	for i := range s.tags {
		options = append(options, &s.tags[i])
	}
	return s.column(row, parquet.SchemaOf(reflect.Zero(row).Interface(), options...), nil)
}

// column returns the check of a t that is written to a node.
func (s *survey) column(t reflect.Type, node parquet.Node, path []string) (check, error) {
	switch parquetrows.Logical(node).(type) {
	case *format.JsonType:
		return jsonCheck(t, node.Optional())
	case *format.VariantType:
		return encodedCheck(t)
	}
	switch {
	case t.Kind() == reflect.Pointer:
		return s.pointer(t, node, path)
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return s.slice(t, node, path)
	case node.Leaf():
		return leafCheck(t, node)
	case t.Kind() == reflect.Map:
		return s.mapping(t, node, path)
	case t.Kind() == reflect.Struct:
		return s.group(t, node, path)
	default:
		return nil, fmt.Errorf("%v gives no column; use a concrete type, or the json tag", t)
	}
}

func (s *survey) pointer(t reflect.Type, node parquet.Node, path []string) (check, error) {
	to := t.Elem()
	if to.Kind() == reflect.Pointer || to.Kind() == reflect.Slice && to.Elem().Kind() != reflect.Uint8 {
		return nil, fmt.Errorf("%v cannot be written; use %v", t, to)
	}
	inner, err := s.column(to, parquet.Required(node), path)
	nullable := node.Optional()
	return func(v reflect.Value) error {
		switch {
		case !v.IsNil():
			return inner(v.Elem())
		case !nullable:
			return errors.New("a nil would be written as zeros; leave it out, or give a slice the list tag")
		}
		return nil
	}, err
}

func (s *survey) slice(t reflect.Type, node parquet.Node, path []string) (check, error) {
	if _, ok := parquetrows.Logical(node).(*format.ListType); ok {
		node, path = node.Fields()[0].Fields()[0], slices.Concat(path, []string{"list", "element"})
	}
	element, err := s.column(t.Elem(), node, path)
	return func(v reflect.Value) error {
		for i := range v.Len() {
			if err := element(v.Index(i)); err != nil {
				return err
			}
		}
		return nil
	}, err
}

func (s *survey) mapping(t reflect.Type, node parquet.Node, path []string) (check, error) {
	pair := node.Fields()[0].Fields()
	key, keyErr := s.column(t.Key(), pair[0], slices.Concat(path, []string{"key_value", "key"}))
	value, valueErr := s.column(t.Elem(), pair[1], slices.Concat(path, []string{"key_value", "value"}))
	return func(m reflect.Value) error {
		for k, v := range m.Seq2() {
			if err := errors.Join(key(k), value(v)); err != nil {
				return err
			}
		}
		return nil
	}, errors.Join(keyErr, valueErr)
}

func (s *survey) group(t reflect.Type, node parquet.Node, path []string) (check, error) {
	fields, err := s.fieldsOf(t, path)
	if err != nil {
		return nil, err
	}
	columns, checks := node.Fields(), make([]check, len(fields))
	if len(fields) == 0 {
		return nil, fmt.Errorf("%v has no field to write", t)
	}
	for i, f := range fields {
		name := columns[i].Name()
		if slices.ContainsFunc(columns[:i], func(c parquet.Field) bool { return c.Name() == name }) {
			return nil, fmt.Errorf("%v has two columns named %q; rename one", t, name)
		}
		if checks[i], err = s.column(f.Type, columns[i], slices.Concat(path, []string{name})); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		tag := f.Tag.Get("parquet")
		_, options, _ := strings.Cut(tag, ",")
		if _, ok := parquetrows.Logical(columns[i]).(*format.TimestampType); ok && !strings.Contains(options, "timestamp") &&
			(f.Type == timeType || f.Type == reflect.PointerTo(timeType)) {
			// Of two tags with one key, the first counts.
			with := reflect.StructTag(fmt.Sprintf("parquet:%q %s", tag+",timestamp(microsecond)", f.Tag))
			s.micros = append(s.micros, &parquet.StructTagOption{StructTag: with, ColumnPath: slices.Concat(path, []string{f.Name})})
		}
	}
	return func(v reflect.Value) error {
		for i, check := range checks {
			if err := check(v.FieldByIndex(fields[i].Index)); err != nil {
				return fmt.Errorf("%s: %w", columns[i].Name(), err)
			}
		}
		return nil
	}, nil
}

var timeType = reflect.TypeFor[time.Time]()

// fieldsOf returns the fields that become columns, in parquet-go's order.
func (s *survey) fieldsOf(t reflect.Type, path []string) (fields []reflect.StructField, _ error) {
	for f := range t.Fields() {
		for _, r := range s.tags {
			if !f.Anonymous && slices.Equal(r.ColumnPath, slices.Concat(path, []string{f.Name})) {
				f.Tag = r.StructTag
			}
		}
		tag := f.Tag.Get("parquet")
		switch name, _, _ := strings.Cut(tag, ","); {
		case name == "-" && tag != "-,":
		case f.Anonymous:
			embedded, err := s.fieldsOf(f.Type, path)
			if err != nil {
				return nil, err
			}
			for _, e := range embedded {
				e.Index = slices.Concat(f.Index, e.Index)
				fields = append(fields, e)
			}
		case f.IsExported():
			fields = append(fields, f)
		case jsoncheck.Hidden(t, f):
			return nil, fmt.Errorf("the field %s of %v is not exported, and would be left out; export it, or tag it `parquet:\"-\"`", f.Name, t)
		}
	}
	return fields, nil
}
