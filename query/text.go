package query

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/query/route"
)

// Entry is a row as JSON. Bytes that are not UTF-8 are an object with the one field "base64", and a value
// that has no JSON is a string, as fmt prints it.
type Entry struct {
	Key   json.RawMessage `json:"key"`
	Value json.RawMessage `json:"value"`
	// Start and End are a window's or a session's, and otherwise zero.
	Start     time.Time `json:"start,omitzero"`
	End       time.Time `json:"end,omitzero"`
	Partition int32     `json:"partition"`
}

// Entries is a page of rows as JSON.
type Entries struct {
	Rows []Entry `json:"rows"`
	// Next and Stale are as in [Page].
	Next  string `json:"next,omitempty"`
	Stale bool   `json:"stale"`
}

// isOptional reports whether t is a serde.Optional, which is always present in a store.
func isOptional(t reflect.Type) bool {
	_, ok := storespec.OptionalOf(t)
	return ok
}

// parseRequest is [route.Parse] for keys that a person has typed, of which not all have prefixes.
func parseRequest(s *route.Store, params url.Values, keys func(string) ([]byte, error)) (route.Request, error) {
	if params.Has("prefix") {
		if err := s.Entries.Order().CheckPrefix(); err != nil {
			return route.Request{}, route.Bad("store %q: %w", s.Name, err)
		}
	}
	return route.Parse(s.Name, params, keys)
}

// parseKey returns the bytes of a key that a person has typed.
func parseKey(s *route.Store, text string) ([]byte, error) {
	key := reflect.New(s.Entries.Keys.Type()).Elem()
	if _, err := guard(func() (struct{}, error) { return struct{}{}, setFromText(key, text) }); err != nil {
		return nil, route.Bad("the keys of store %q have type %s; write one as JSON: %w", s.Name, key.Type(), err)
	}
	return encodeKey(s.Entries.Keys, describe(s), key.Interface())
}

func setFromText(v reflect.Value, text string) error {
	switch {
	case isOptional(v.Type()):
		v.FieldByName("Valid").SetBool(true)
		return setFromText(v.FieldByName("Value"), text)
	case v.Kind() == reflect.String:
		v.SetString(text)
		return nil
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes([]byte(text))
		return nil
	}
	err := setFromJSON(v, []byte(text))
	// A type whose JSON is a string, such as a time, needs no quotes.
	if quoted, _ := json.Marshal(text); err != nil && setFromJSON(v, quoted) == nil {
		return nil
	}
	return err
}

// setFromJSON is strict, since a mistyped field or a null would quietly name another key.
func setFromJSON(v reflect.Value, text []byte) error {
	if string(bytes.TrimSpace(text)) == "null" {
		return errors.New("no stored key is null")
	}
	v.SetZero()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v.Addr().Interface()); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more after the key")
	}
	return nil
}

// show turns a page into JSON. With raw, keys and values are their bytes in base64, and no serde runs.
func show(s *route.Store, answer route.Answer, raw bool) (Entries, error) {
	info := describe(s)
	render := func(codec storespec.AnySerde, isKey bool, b []byte) (json.RawMessage, error) {
		if raw {
			return json.Marshal(append([]byte{}, b...))
		}
		v, err := decode(codec, info, isKey, b)
		if err != nil {
			return nil, err
		}
		return guard(func() (json.RawMessage, error) { return toJSON(v) })
	}
	page := Entries{Rows: make([]Entry, len(answer.Rows)), Next: answer.Next, Stale: answer.Stale}
	for i, row := range answer.Rows {
		e := &page.Rows[i]
		var err error
		if e.Key, err = render(s.Entries.Keys, true, row.Key); err == nil {
			e.Value, err = render(s.Entries.Values, false, row.Value)
		}
		if err != nil {
			return Entries{}, err
		}
		if e.Partition = row.Partition; s.Entries.Layout != storespec.KeyValues {
			e.Start, e.End = eventtime.Time(row.Start), eventtime.Time(row.End)
		}
	}
	return page, nil
}

func toJSON(v any) (json.RawMessage, error) {
	switch value := v.(type) {
	case nil:
		return marshal(nil)
	case []byte:
		return toJSON(string(value))
	case string:
		if !utf8.ValidString(value) {
			return marshal(map[string][]byte{"base64": []byte(value)})
		}
	}
	value := reflect.ValueOf(v)
	if isOptional(value.Type()) {
		return toJSON(value.FieldByName("Value").Interface())
	}
	// Through a pointer, so that a MarshalJSON with a pointer receiver is used.
	pointer := reflect.New(value.Type())
	pointer.Elem().Set(value)
	b, err := marshal(pointer.Interface())
	if err != nil || string(b) == "{}" && value.Kind() == reflect.Struct && !value.IsZero() {
		return marshal(fmt.Sprintf("%+v", v))
	}
	return b, nil
}

// marshal leaves markup as it is, for display. The handler escapes it.
func marshal(v any) (json.RawMessage, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(b.Bytes(), []byte("\n")), err
}
