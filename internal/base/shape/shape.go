// Package shape describes what a serde's bytes hold, so that a start can tell whether the rows of an earlier
// deployment still mean the same.
package shape

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Named is a serde of any type.
type Named = interface{ Name() string }

// Shape is every version of a type that a serde reads, oldest first. It writes the last.
type Shape []Version

// Version is one type and its format.
type Version struct {
	Serde string `json:"serde"`
	// Fields is empty if the serde's name says all.
	Fields []Field `json:"fields,omitempty"`

	// Flagged says that a null is stored as no bytes, and any other value after a byte of 1.
	Flagged bool `json:"flagged,omitempty"`
	// Loss says what the serde would not give back of a Type, and how to mend that. Neither is stored.
	Loss string       `json:"-"`
	Type reflect.Type `json:"-"`
}

// Field is a part of a value, or with an empty Path the whole.
type Field struct {
	Path string `json:"path,omitempty"`
	Type string `json:"type"`
}

// MaxFields is how many of a type's fields are described.
const MaxFields = 500

// Described is a serde that knows its shape.
type Described interface{ Shape() Shape }

// Of returns a serde's shape. A serde of the user's own is known by its name alone.
func Of(s Named) Shape {
	switch s := s.(type) {
	case nil:
		return nil
	case Described:
		return s.Shape()
	case interface{ Split() (Named, int) }:
		inner, _ := s.Split()
		return Of(inner)
	default:
		return Shape{{Serde: s.Name()}}
	}
}

// Current returns the version that is written.
func (s Shape) Current() (v Version) {
	if len(s) > 0 {
		v = s[len(s)-1]
	}
	return v
}

// KeyDifference says why the keys of an earlier shape would not be found, or returns "".
func (s Shape) KeyDifference(earlier Shape) string {
	was, now := earlier.Current().Fields, s.Current().Fields
	if slices.EqualFunc(was, now, func(a, b Field) bool {
		return a.Path == b.Path && (a.Type == b.Type || integers(a.Type, b.Type) && widens(a.Type, b.Type))
	}) {
		return ""
	}
	return fmt.Sprintf("had the fields %s, and would now have %s", list(was), list(now))
}

// ValueDifference says why the values of an earlier shape would be misread, or returns "".
func (s Shape) ValueDifference(earlier Shape) string {
	if len(s) < len(earlier) {
		return fmt.Sprintf("have been written in %d versions, and would now be read in %d", len(earlier), len(s))
	}
	for i, was := range earlier {
		if difference := s[i].difference(was); difference != "" {
			return difference
		}
	}
	return ""
}

// difference lets a type gain fields or lose some. Both at once may be a new name for a field that has values.
func (v Version) difference(was Version) string {
	if v.Serde != was.Serde {
		return fmt.Sprintf("were written by %s, and would now be read by %s", was.Serde, v.Serde)
	}
	if v.Flagged != was.Flagged {
		return "would gain or lose serde.Nullable, which changes their bytes here"
	}
	var lost []Field
	for _, f := range was.Fields {
		switch now, ok := v.Field(f.Path); {
		case !ok:
			lost = append(lost, f)
		case !widens(f.Type, now.Type):
			return fmt.Sprintf("had %s, and would now have %s", list([]Field{f}), list([]Field{now}))
		}
	}
	gained := slices.DeleteFunc(slices.Clone(v.Fields), func(f Field) bool { _, ok := was.Field(f.Path); return ok })
	if len(lost) > 0 && len(gained) > 0 {
		return fmt.Sprintf("had %s, and would now have %s instead", list(lost), list(gained))
	}
	return ""
}

// Field returns the one with the given path.
func (v Version) Field(path string) (Field, bool) {
	if i := slices.IndexFunc(v.Fields, func(f Field) bool { return f.Path == path }); i >= 0 {
		return v.Fields[i], true
	}
	return Field{}, false
}

// wider has, for a type of number, those that hold all of its values.
var wider = map[string]string{
	"int8": "int16 int32 int64 float32 float64", "int16": "int32 int64 float32 float64", "int32": "int64 float64",
	"uint8": "uint16 uint32 uint64 int16 int32 int64 float32 float64", "uint16": "uint32 uint64 int32 int64 float32 float64", "uint32": "uint64 int64 float64",
	"float32": "float64",
}

func widens(was, now string) bool {
	return was == now || slices.Contains(strings.Fields(wider[was]), now)
}

func integers(a, b string) bool { return strings.Contains(a, "int") && strings.Contains(b, "int") }

// listed is how many fields a message names.
const listed = 8

func list(fields []Field) string {
	var texts []string
	for _, f := range fields {
		if f.Path != "" || len(fields) == 1 {
			texts = append(texts, strings.TrimSpace(strings.TrimPrefix(f.Path, ".")+" ("+f.Type+")"))
		}
	}
	if len(texts) > listed {
		texts = append(texts[:listed], "more")
	}
	return strings.Join(texts, ", ")
}
