package columns

import (
	"bytes"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// scalar assigns a value that has no parts.
func (a *Assigner) scalar(to reflect.Value, value any, tag Tag) error {
	t := to.Type()
	value = tag.interpret(value, t)
	if fault, ok := value.(Fault); ok {
		return fault.Err
	}
	text, isText := Text(value)
	parser, parses := reflect.TypeAssert[encoding.TextUnmarshaler](to.Addr())
	var err error
	switch {
	case t == timeType || t == durationType:
		return a.temporal(to, value)
	case parses && isText:
		err = parser.UnmarshalText([]byte(text))
	case isBytes(t):
		return setBytes(to, value, tag)
	case !isText:
		return mismatch(value, t)
	case t.Kind() == reflect.String:
		if t == reflect.TypeFor[json.Number]() && !isNumber.MatchString(text) {
			err = strconv.ErrSyntax
		}
		to.SetString(text)
	default:
		if err = setNumber(to, text); err == nil && to.CanFloat() && rounds(text, to.Float(), t.Bits()) {
			return fmt.Errorf("%.60s has more digits than a %v holds; make the field a json.Number or a *big.Rat", text, t)
		}
	}
	if _, untyped := value.(Untyped); err != nil && untyped {
		return fmt.Errorf("%.60q is no %v. If it is a decimal in base64, %s", text, t, a.Untagged)
	}
	if err != nil {
		return fmt.Errorf("%.60q: %w", text, mismatch(value, t))
	}
	return nil
}

var isNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$`)

// IsNumber reports whether JSON would read a text as a number.
func IsNumber(text string) bool { return isNumber.MatchString(text) }

// interpret applies a field's unit or scale to a value that needs it to become a t.
func (tag Tag) interpret(value any, t reflect.Type) any {
	integer := t != durationType && t.Kind() >= reflect.Int && t.Kind() <= reflect.Uint64
	if text, ok := value.(Untyped); ok && tag.Scale != nil {
		digits, err := base64.StdEncoding.DecodeString(string(text))
		if err != nil {
			return Fault{fmt.Errorf("%.60q is no decimal in base64; remove the scale from the field's tag", text)}
		}
		value = Decimal(digits, *tag.Scale)
	}
	switch v := value.(type) {
	case Number:
		n, err := strconv.ParseInt(string(v), 10, 64)
		switch {
		case tag.Unit != 0 && err == nil && t == timeType:
			return Since1970(n, tag.Unit)
		case tag.Unit != 0 && err == nil && t == durationType:
			return Span(n, tag.Unit)
		case tag.Scale != nil && (integer || isBytes(t)) && isNumber.MatchString(string(v)):
			r, _ := new(big.Rat).SetString(string(v))
			return Number(shift(r, *tag.Scale).RatString())
		}
	case time.Duration:
		if integer && tag.Unit != 0 {
			return Number(big.NewRat(int64(v), int64(tag.Unit)).RatString())
		}
	case time.Time, Date, Local:
		if at := timeOf(v); integer && tag.Unit != 0 {
			nanos := shift(big.NewRat(at.Unix(), 1), 9)
			nanos.Add(nanos, big.NewRat(int64(at.Nanosecond()), 1))
			return Number(nanos.Quo(nanos, big.NewRat(int64(tag.Unit), 1)).RatString())
		}
	}
	return value
}

func timeOf(value any) time.Time {
	return reflect.ValueOf(value).Convert(timeType).Interface().(time.Time)
}

func (a *Assigner) temporal(to reflect.Value, value any) error {
	switch v := value.(type) {
	case Number:
		return fmt.Errorf("the number %s does not say what it counts; %s", v, a.Untagged)
	case time.Time, Date, Local:
		value = timeOf(v)
	case string, Untyped:
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, "2006-01-02Z07:00"} {
			if at, err := time.Parse(layout, fmt.Sprint(v)); err == nil {
				value = at.UTC()
			}
		}
	}
	if reflect.TypeOf(value) != to.Type() {
		return mismatch(value, to.Type())
	}
	to.Set(reflect.ValueOf(value))
	return nil
}

func setNumber(to reflect.Value, text string) error {
	// A decimal such as 12.00 is whole.
	whole := text
	if before, after, _ := strings.Cut(text, "."); strings.Trim(after, "0") == "" {
		whole = before
	}
	switch {
	case to.Kind() == reflect.Bool && (text == "true" || text == "false"):
		to.SetBool(text == "true")
	case to.CanInt():
		n, err := strconv.ParseInt(whole, 10, to.Type().Bits())
		to.SetInt(n)
		return err
	case to.CanUint():
		n, err := strconv.ParseUint(whole, 10, to.Type().Bits())
		to.SetUint(n)
		return err
	case to.CanFloat():
		f, err := strconv.ParseFloat(text, to.Type().Bits())
		to.SetFloat(f)
		return err
	default:
		return strconv.ErrSyntax
	}
	return nil
}

// rounds reports that the float which was made of a text does not give its digits back. So 0.1 passes, and 2^53+1 does not.
func rounds(text string, f float64, bits int) bool {
	want := significant(text)
	return isNumber.MatchString(text) && significant(strconv.FormatFloat(f, 'e', -1, bits)) != want &&
		significant(strconv.FormatFloat(f, 'e', len(want)-1, bits)) != want
}

// significant returns a number's digits, without the zeros at either end.
func significant(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

func setBytes(to reflect.Value, value any, tag Tag) (err error) {
	var b []byte
	switch v := value.(type) {
	case []byte:
		b = bytes.Clone(v)
	case UUID:
		b = v[:]
	case string, JSON:
		b = fmt.Append(b, v)
	case Untyped:
		if b, err = base64.StdEncoding.DecodeString(string(v)); err != nil {
			return fmt.Errorf("%.60q is not base64; make the field a string", v)
		}
	default:
		n, ok := new(big.Int).SetString(fmt.Sprint(v), 10)
		if !ok || tag.Scale == nil || to.Kind() != reflect.Array || n.BitLen() >= 8*to.Len() {
			return mismatch(value, to.Type())
		}
		b = n.Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*to.Len()))).FillBytes(make([]byte, to.Len()))
	}
	if to.Kind() == reflect.Slice {
		to.SetBytes(b)
	} else if copy(to.Bytes(), b); len(b) != to.Len() {
		return mismatch(value, to.Type())
	}
	return nil
}
