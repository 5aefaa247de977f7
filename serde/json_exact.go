package serde

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"reflect"
	"unicode/utf8"
)

// This file keeps JSON from changing a value in silence, where the type alone does not show that it would.

var errNotUTF8 = errors.New("a string is not UTF-8, and JSON would change it; clean it with strings.ToValidUTF8, or keep it as []byte")

// mayBeReplaced reports whether JSON has the character that takes the place of bytes which are not UTF-8.
func mayBeReplaced(text []byte) bool {
	return bytes.Contains(text, []byte(`\ufffd`)) || bytes.Contains(text, []byte("\uFFFD"))
}

// validStrings looks at those that JSON writes. v has been encoded, and so has no cycle.
func validStrings(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.String:
		return utf8.ValidString(v.String())
	case reflect.Pointer, reflect.Interface:
		return v.IsNil() || validStrings(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			if !validStrings(v.Index(i)) {
				return false
			}
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			if !validStrings(key) || !validStrings(value) {
				return false
			}
		}
	case reflect.Struct:
		for f, value := range v.Fields() {
			if (f.IsExported() || f.Anonymous) && f.Tag.Get("json") != "-" && !decodesItself(v.Type()) && !validStrings(value) {
				return false
			}
		}
	default:
	}
	return true
}

// exactDigits is how many a float64 always holds.
const exactDigits = 15

// hasLongNumber reports whether JSON may have a number with more.
func hasLongNumber(text []byte) bool {
	digits := 0
	for _, c := range text {
		switch {
		case c >= '0' && c <= '9':
			if digits++; digits > exactDigits {
				return true
			}
		case c != '.':
			digits = 0
		}
	}
	return false
}

// decodeExactly is json.Unmarshal, but leaves a json.Number in an interface where a float64 would be another number.
func decodeExactly(src []byte, v any) error {
	d := json.NewDecoder(bytes.NewReader(src))
	d.UseNumber()
	err := d.Decode(v)
	narrow(reflect.ValueOf(v))
	return err
}

// narrow turns into float64s the numbers that are written the same again.
func narrow(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		if n, ok := reflect.TypeAssert[json.Number](v); !ok {
			narrow(v.Elem())
		} else if f, exact := asFloat(n); exact && v.CanSet() {
			v.Set(reflect.ValueOf(f))
		}
	case reflect.Pointer:
		narrow(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			narrow(v.Index(i))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			settable := reflect.New(value.Type()).Elem()
			settable.Set(value)
			narrow(settable)
			v.SetMapIndex(key, settable)
		}
	case reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() || f.Anonymous && value.Kind() == reflect.Struct {
				narrow(value)
			}
		}
	default:
	}
}

func asFloat(n json.Number) (f float64, exact bool) {
	f, err := n.Float64()
	if err != nil || !hasLongNumber([]byte(n)) {
		return f, err == nil
	}
	again, _ := json.Marshal(f) // it is finite
	was, _ := new(big.Rat).SetString(n.String())
	now, _ := new(big.Rat).SetString(string(again))
	return f, was != nil && was.Cmp(now) == 0
}
