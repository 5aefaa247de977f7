package serde

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	gojson "github.com/goccy/go-json"
)

// JSON follows the rules of encoding/json, without its escaping of HTML. It uses the faster
// github.com/goccy/go-json, except to write keys, whose bytes must never change. Unknown fields are
// ignored and missing ones are zero, so T can gain and lose fields.
//
// A topology is refused if it would store or repartition a value of your own making that JSON cannot give back: one
// with an unexported field, a field tagged "-", or an interface. A string that is not UTF-8 is an error. In an
// interface, a number that a float64 cannot hold is read as a json.Number.
//
// As a key, T's bytes follow the order and names of its fields, so changing those changes every key.
func JSON[T any]() Serde[T] {
	var w jsonWalk
	w.value(reflect.TypeFor[T](), "", "")
	return jsonSerde[T]{w.hasAny}
}

type jsonSerde[T any] struct{ hasAny bool }

func (jsonSerde[T]) Name() string { return "json" }

func (jsonSerde[T]) Append(ctx *Context, dst []byte, v T) ([]byte, error) {
	// Through a pointer, so that a MarshalJSON with a pointer receiver is
	// used, as the matching UnmarshalJSON will be.
	out, err := appendJSON(dst, &v, ctx != nil && ctx.IsKey)
	if err == nil && mayBeReplaced(out[len(dst):]) && !validStrings(reflect.ValueOf(&v)) {
		err = errNotUTF8
	}
	if err != nil {
		return dst, fmt.Errorf("encode %v as JSON: %w", reflect.TypeFor[T](), err)
	}
	return out, nil
}

func (s jsonSerde[T]) Decode(_ *Context, src []byte) (T, error) {
	var v T
	err := gojson.Unmarshal(src, &v)
	if err == nil && s.hasAny && hasLongNumber(src) {
		v = *new(T)
		err = decodeExactly(src, &v)
	}
	if err != nil {
		var zero T
		return zero, fmt.Errorf("decode JSON as %v: %w", reflect.TypeFor[T](), err)
	}
	return v, nil
}

// jsonAppender points an encoder, the only way to turn HTML escaping off,
// at a caller's buffer.
type jsonAppender struct {
	keys   *json.Encoder
	values *gojson.Encoder
	dst    []byte
}

func (a *jsonAppender) Write(p []byte) (int, error) {
	a.dst = append(a.dst, p...)
	return len(p), nil
}

var jsonAppenders = sync.Pool{New: func() any {
	a := new(jsonAppender)
	a.keys, a.values = json.NewEncoder(a), gojson.NewEncoder(a)
	a.keys.SetEscapeHTML(false)
	a.values.SetEscapeHTML(false)
	return a
}}

func appendJSON(dst []byte, v any, isKey bool) ([]byte, error) {
	a := jsonAppenders.Get().(*jsonAppender)
	a.dst = dst
	encode := a.values.Encode
	if isKey {
		encode = a.keys.Encode
	}
	if err := encode(v); err != nil {
		return nil, err
	}
	dst, a.dst = a.dst, nil
	jsonAppenders.Put(a)
	return dst[:len(dst)-1], nil // Encode ends with a newline.
}
