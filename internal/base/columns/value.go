// Package columns holds the values of formats that carry their own schemas, and puts them into a user's types or
// into JSON. It converts only what stays exact, and refuses the rest with the remedy.
//
// A value is nil, a bool, a float32, a float64, a string, a []byte, a time.Time, a time.Duration, an []any, or of a type of this package.
package columns

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"time"
)

// Object is a row, a struct or a map.
type Object struct {
	Names  []string
	Values []any
}

// Add appends a member.
func (o *Object) Add(name string, value any) {
	o.Names, o.Values = append(o.Names, name), append(o.Values, value)
}

// Get returns the member with exactly that name.
func (o Object) Get(name string) (any, bool) {
	if i := slices.Index(o.Names, name); i >= 0 {
		return o.Values[i], true
	}
	return nil, false
}

type (
	// Number is an integer or a decimal, as JSON writes it.
	Number string
	// Date is the midnight, in UTC, of a day.
	Date time.Time
	// Local is a date and a time of day without a zone, read as if in UTC.
	Local time.Time
	// JSON is a document.
	JSON string
	// Untyped is a string of JSON without a schema, which may stand for bytes in base64.
	Untyped string
	// UUID is one of those.
	UUID [16]byte
	// Fault is a value that cannot be given. It counts only if it is asked for.
	Fault struct{ Err error }
)

func (u UUID) String() string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

// Int returns an integer's value.
func Int(n int64) Number { return Number(strconv.FormatInt(n, 10)) }

// maxDigits bounds a decimal's length and its scale.
const maxDigits = 2000

// Decimal returns the Number whose digits are in two's complement, big-endian, and of which scale follow the point.
func Decimal(digits []byte, scale int) any {
	if len(digits) > maxDigits/2 || max(scale, -scale) > maxDigits {
		return Fault{fmt.Errorf("the decimal has more than %d digits", maxDigits)}
	}
	n := new(big.Int).SetBytes(digits)
	if len(digits) > 0 && digits[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return Number(shift(new(big.Rat).SetInt(n), -scale).FloatString(max(scale, 0)))
}

// shift multiplies r by a power of ten.
func shift(r *big.Rat, by int) *big.Rat {
	power := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(by, -by))), nil))
	if by < 0 {
		return r.Quo(r, power)
	}
	return r.Mul(r, power)
}

// Day is the unit of dates.
const Day = 24 * time.Hour

// Since1970 returns the time after so many units, which are days or parts of a second.
func Since1970(n int64, unit time.Duration) time.Time {
	if unit >= time.Second {
		return time.Unix(n*int64(unit/time.Second), 0).UTC()
	}
	perSecond := int64(time.Second / unit)
	return time.Unix(n/perSecond, n%perSecond*int64(unit)).UTC()
}

// Span returns the time.Duration of so many units.
func Span(n int64, unit time.Duration) any {
	if d := time.Duration(n) * unit; int64(d/unit) == n {
		return d
	}
	return Fault{errors.New("the duration is longer than the 292 years that a time.Duration holds")}
}

// Text returns a value as a string would have it, unless it has parts.
func Text(value any) (string, bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case Number, JSON, Untyped, UUID, bool, float32, float64:
		return fmt.Sprint(v), true
	case time.Time:
		return v.Format(time.RFC3339Nano), true
	case Date:
		return time.Time(v).Format(time.DateOnly), true
	case Local:
		return time.Time(v).Format("2006-01-02T15:04:05.999999999"), true
	}
	return "", false
}
