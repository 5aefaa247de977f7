package parquetrow

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kappa/kappa/internal/tool/parquetrows"
	"github.com/kappa/kappa/sink/internal/jsoncheck"
)

// leafCheck returns the check of a t that is written to a column of its own.
func leafCheck(t reflect.Type, node parquet.Node) (check, error) {
	isDuration := t == reflect.TypeFor[time.Duration]()
	switch logical := parquetrows.Logical(node).(type) {
	case *format.StringType, *format.EnumType:
		return checkText, nil
	case *format.UUIDType:
		if t.Kind() == reflect.String {
			return nil, errors.New("a string cannot be written as a UUID; use [16]byte, or leave out the uuid tag")
		}
	case *format.IntType:
		if logical.IsSigned {
			return within(-1<<(logical.BitWidth-1), 1<<(logical.BitWidth-1)-1, logical), nil
		}
		return within(0, math.MaxUint64>>(64-logical.BitWidth), logical), nil
	case *format.DecimalType:
		return decimalCheck(logical, node), nil
	case *format.TimeType:
		unit := parquetrows.Unit(logical.Unit)
		if isDuration && unit != time.Nanosecond {
			return nil, errors.New("a time.Duration is written as nanoseconds whatever the unit; tag it time(nanosecond), or use an integer")
		}
		return within(0, uint64(24*time.Hour/unit)-1, logical), nil
	case *format.TimestampType:
		unit := parquetrows.Unit(logical.Unit)
		switch {
		case isDuration:
			return nil, errors.New("a time.Duration is no timestamp; use a time.Time or an int64")
		case t == timeType && logical.IsAdjustedToUTC:
			return timeCheck(unit, node.Optional(), nil), nil
		case t == timeType:
			return timeCheck(unit, node.Optional(), func(t time.Time) bool { _, offset := t.Zone(); return offset == 0 }), nil
		case unit == time.Millisecond:
			return within(math.MinInt64/1000, math.MaxInt64/1000, logical), nil
		}
	case *format.DateType:
		if t == timeType {
			return timeCheck(time.Millisecond, node.Optional(), func(t time.Time) bool { return t.Day() == t.UTC().Day() }), nil
		}
	}
	return func(reflect.Value) error { return nil }, nil
}

func checkText(v reflect.Value) error {
	if v.Kind() == reflect.String && !utf8.ValidString(v.String()) || v.Kind() == reflect.Slice && !utf8.Valid(v.Bytes()) {
		return jsoncheck.ErrNotUTF8
	}
	return nil
}

func within(least int64, most uint64, column fmt.Stringer) check {
	return func(v reflect.Value) error {
		if v.CanUint() && v.Uint() > most || v.CanInt() && (v.Int() < least || v.Int() > 0 && uint64(v.Int()) > most) {
			return fmt.Errorf("the number does not fit a column of %v", column)
		}
		return nil
	}
}

func decimalCheck(logical *format.DecimalType, node parquet.Node) check {
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(logical.Precision)), nil)
	size, nullable := node.Type().Length(), node.Optional()
	return func(v reflect.Value) error {
		var n big.Int
		switch {
		case v.CanInt():
			n.SetInt64(v.Int())
		case nullable && v.IsZero():
		case v.Len() != size:
			return fmt.Errorf("a column of %v takes %d bytes, not %d", logical, size, v.Len())
		default:
			b := make([]byte, size)
			reflect.Copy(reflect.ValueOf(b), v)
			if n.SetBytes(b); b[0] >= 0x80 {
				n.Sub(&n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
			}
		}
		if n.CmpAbs(limit) >= 0 {
			return fmt.Errorf("the number does not fit a column of %v", logical)
		}
		return nil
	}
}

// timeCheck is given sameInUTC for a column without a zone, which parquet-go fills from the time in UTC.
func timeCheck(unit time.Duration, nullable bool, sameInUTC func(time.Time) bool) check {
	// Readers hold coarser units as microseconds.
	first, last := time.UnixMicro(math.MinInt64), time.UnixMicro(math.MaxInt64)
	if unit == time.Nanosecond {
		first, last = time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64)
	}
	return func(v reflect.Value) error {
		switch t, _ := reflect.TypeAssert[time.Time](v); {
		case t.IsZero() && nullable:
		case t.IsZero():
			return errors.New("the time is not set; for a null, use a nil pointer or the optional tag")
		case !t.After(first) || !t.Before(last):
			return fmt.Errorf("the column holds times between the years %d and %d, not in %d", first.Year(), last.Year(), t.Year())
		case sameInUTC != nil && !sameInUTC(t):
			return errors.New("the column has no time zone, and the time reads otherwise in UTC; give one in UTC")
		}
		return nil
	}
}

// jsonCheck is for a JSON column, which takes a string or bytes as they are, and encodes anything else.
func jsonCheck(t reflect.Type, nullable bool) (check, error) {
	text := t
	if t.Kind() == reflect.Pointer && nullable {
		text = t.Elem()
	}
	if text.Kind() != reflect.String && (text.Kind() != reflect.Slice || text.Elem().Kind() != reflect.Uint8) {
		return encodedCheck(t)
	}
	return func(v reflect.Value) error {
		if nullable && v.IsZero() {
			return nil
		}
		if b := reflect.Indirect(v).Convert(reflect.TypeFor[[]byte]()).Bytes(); !json.Valid(b) || !utf8.Valid(b) {
			return errors.New("the text is not valid JSON")
		}
		return nil
	}, nil
}

func encodedCheck(t reflect.Type) (check, error) {
	return func(v reflect.Value) error {
		if v.CanAddr() {
			v = v.Addr()
		}
		b, err := json.Marshal(v.Interface())
		switch {
		case err != nil:
			return err
		case !utf8.Valid(b):
			return jsoncheck.ErrNotUTF8
		}
		return jsoncheck.Value(v)
	}, jsoncheck.Type(t)
}
