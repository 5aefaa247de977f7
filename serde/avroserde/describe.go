package avroserde

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	stored "github.com/kappa/kappa/internal/base/shape"
)

// Shape has no fields, since the serde's name changes with them.
func (s *plain[T]) Shape() stored.Shape {
	v := describe(s.Name(), s.shape, reflect.TypeFor[T]())
	v.Fields = nil
	return stored.Shape{v}
}

func (s *registered[T]) Shape() stored.Shape {
	return stored.Shape{describe(s.Name(), s.shape, reflect.TypeFor[T]())}
}

func describe(name string, root *shape, t reflect.Type) stored.Version {
	d := describer{Version: stored.Version{Serde: name, Type: t}}
	d.value(root, t, "", t.String())
	return d.Version
}

// describer follows a schema and its Go type together.
type describer struct {
	stored.Version
	within []*shape
}

func (d *describer) loses(format string, args ...any) {
	d.Loss = cmp.Or(d.Loss, fmt.Sprintf(format, args...))
}

// value takes a nil t where the Go type is not known. Types are left out of the description: one that does not resolve is noticed when it is read.
func (d *describer) value(s *shape, t reflect.Type, path, name string) {
	if len(d.Fields) >= stored.MaxFields || slices.Contains(d.within, s) {
		return
	}
	d.within = append(d.within, s)
	defer func() { d.within = d.within[:len(d.within)-1] }()
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	is := func(kinds ...reflect.Kind) bool { return t != nil && slices.Contains(kinds, t.Kind()) }
	switch {
	case is(reflect.Interface):
		d.loses("%s is an interface, in which Avro gives values back as other types; give it a concrete type", name)
		t = nil
	case s.kind == "float" && is(reflect.Float64):
		d.loses("%s is a float64, and the schema keeps a float; make that a double", name)
	}
	switch s.kind {
	case "record":
		d.record(s, t, path, name)
	case "union":
		if len(slices.DeleteFunc(slices.Clone(s.parts), func(p *shape) bool { return p.kind == "null" })) > 1 {
			t = nil
		}
		for _, branch := range s.parts {
			d.value(branch, t, path, name)
		}
	case "array", "map":
		var item reflect.Type
		if is(reflect.Slice, reflect.Array, reflect.Map) {
			item = t.Elem()
		}
		d.value(s.parts[0], item, path+"[]", "an element of "+name)
	}
}

func (d *describer) record(s *shape, t reflect.Type, path, name string) {
	var own []goField
	switch {
	case t == nil:
	case t.Kind() == reflect.Struct:
		own = goFields(t, name, 0)
	case t.Kind() == reflect.Map && t.Elem().Kind() == reflect.Interface:
		d.loses("%s holds interfaces, in which Avro gives values back as other types; make it a struct", name)
	}
	for i, f := range s.node.Fields {
		// An alias keeps the field's earlier name readable.
		for _, known := range append([]string{f.Name}, f.Aliases...) {
			d.Fields = append(d.Fields, stored.Field{Path: path + "." + known, Type: "field"})
		}
		var field goField
		if j := slices.IndexFunc(own, func(g goField) bool { return g.key == f.Name }); j >= 0 {
			field, own = own[j], slices.Delete(own, j, j+1)
		}
		d.value(s.parts[i], field.t, path+"."+f.Name, field.name)
	}
	if len(own) > 0 {
		d.loses("%s is not in the schema of %s; add it there, and export it", own[0].name, s.name)
	}
}

// goField is a struct's field. key is its name in Avro, if it can have one.
type goField struct {
	key, name string
	t         reflect.Type
}

// maxEmbedded ends the listing of a struct that embeds itself.
const maxEmbedded = 16

func goFields(t reflect.Type, owner string, depth int) (fields []goField) {
	for f := range t.Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("avro"), ",")
		inner, name := f.Type, owner+"."+f.Name
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch flat := f.Anonymous && key == "" || slices.Contains(strings.Split(options, ","), "inline"); {
		case f.Name == "_" || f.Type.Size() == 0 || depth > maxEmbedded:
		case flat && inner.Kind() == reflect.Struct:
			fields = append(fields, goFields(inner, name, depth+1)...)
		case !f.IsExported():
			fields = append(fields, goField{"", name, f.Type})
		default:
			fields = append(fields, goField{cmp.Or(key, f.Name), name, f.Type})
		}
	}
	return fields
}
