package protoserde

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kappa/kappa/internal/base/shape"
)

func (s *plain[M]) Shape() shape.Shape { return s.shapeAs(s.Name()) }

func (s *registered[M]) Shape() shape.Shape { return s.shapeAs(s.Name()) }

func (s *plain[M]) shapeAs(name string) shape.Shape {
	return shape.Shape{{Serde: name, Fields: describe(nil, s.message.Descriptor(), "", nil)}}
}

// describe appends a message's fields. They go by their numbers, since their names are not written.
func describe(fields []shape.Field, m protoreflect.MessageDescriptor, path string, within []protoreflect.FullName) []shape.Field {
	all := make([]protoreflect.FieldDescriptor, m.Fields().Len())
	for i := range all {
		all[i] = m.Fields().Get(i)
	}
	slices.SortFunc(all, func(a, b protoreflect.FieldDescriptor) int { return int(a.Number() - b.Number()) })
	within = append(within, m.FullName())
	for _, f := range all {
		if len(fields) >= shape.MaxFields {
			break
		}
		at, kind := fmt.Sprintf("%s.%d", path, f.Number()), strings.Replace(f.Kind().String(), "enum", "int32", 1)
		if f.Cardinality() == protoreflect.Repeated {
			kind = "repeated " + kind
		}
		fields = append(fields, shape.Field{Path: at, Type: kind})
		if inner := f.Message(); inner != nil && !slices.Contains(within, inner.FullName()) {
			fields = describe(fields, inner, at, within)
		}
	}
	return fields
}
