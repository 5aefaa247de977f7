// Package connect gives the values of Kafka Connect, and Debezium's among them, their meanings, in whichever format they come.
package connect

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/serde"
)

// Format reads what one of Connect's converters has written.
type Format struct {
	// Read returns the value of package columns that a key's or a value's bytes hold.
	Read func(ctx *serde.Context, src []byte) (any, error)
	// MayDelete is false for bytes that are certainly no delete.
	MayDelete func(src []byte) bool
	// Inline returns bytes that can be read without the record's headers. It may be nil.
	Inline func(ctx *serde.Context, src []byte) ([]byte, error)
}

// Type is what a schema says of a value's meaning.
type Type struct {
	Name       string            `json:"name"`
	Parameters map[string]string `json:"parameters"`
}

const (
	kafkaNames = "org.apache.kafka.connect.data."
	timeNames  = "io.debezium.time."
	// DecimalName is that of a decimal whose schema has its scale.
	DecimalName = kafkaNames + "Decimal"
)

var (
	timestamps = map[string]time.Duration{
		kafkaNames + "Date": columns.Day, timeNames + "Date": columns.Day, kafkaNames + "Timestamp": time.Millisecond,
		timeNames + "Timestamp": time.Millisecond, timeNames + "MicroTimestamp": time.Microsecond, timeNames + "NanoTimestamp": time.Nanosecond,
	}
	spans = map[string]time.Duration{
		kafkaNames + "Time": time.Millisecond, timeNames + "Time": time.Millisecond, timeNames + "MicroTime": time.Microsecond,
		timeNames + "NanoTime": time.Nanosecond, timeNames + "MicroDuration": time.Microsecond, timeNames + "NanoDuration": time.Nanosecond,
	}
)

// unavailable is what Debezium writes for a large value that an update has left as it was.
const unavailable = "__debezium_unavailable_value"

var (
	unavailableBytes = base64.StdEncoding.EncodeToString([]byte(unavailable))
	errUnavailable   = columns.Fault{Err: errors.New("the database has left this large value out of the change, since it has not changed; " +
		"run ALTER TABLE ... REPLICA IDENTITY FULL and take a new snapshot, or leave the field out")}
)

// Meaning returns what a value stands for whose parts have been given theirs. The zero Type is that of a value without a schema.
func (t Type) Meaning(value any) any {
	switch v := value.(type) {
	case columns.Number:
		return t.number(v)
	case columns.Untyped:
		if v == unavailable || string(v) == unavailableBytes {
			return errUnavailable
		}
	case string:
		if v == unavailable {
			return errUnavailable
		} else if t.Name == "io.debezium.data.Json" {
			return columns.JSON(v)
		}
	case []byte:
		if string(v) == unavailable {
			return errUnavailable
		} else if scale, err := strconv.Atoi(t.Parameters["scale"]); t.Name == DecimalName && err == nil {
			return columns.Decimal(v, scale)
		}
	case []any:
		if isUnavailable(v) {
			return errUnavailable
		}
	case columns.Object:
		if slices.Equal(v.Names, []string{unavailable}) {
			return errUnavailable
		} else if t.Name == "io.debezium.data.VariableScaleDecimal" || t.Name == "" && slices.Equal(v.Names, []string{"scale", "value"}) {
			return variableScale(v)
		}
	}
	return value
}

// isUnavailable knows the placeholder of an array of numbers, which has one for each of its bytes.
func isUnavailable(items []any) bool {
	return slices.EqualFunc(items, []byte(unavailable), func(item any, b byte) bool { n, ok := item.(columns.Number); return ok && n == columns.Int(int64(b)) })
}

func (t Type) number(v columns.Number) any {
	stamp, span := timestamps[t.Name], spans[t.Name]
	if stamp == 0 && span == 0 {
		return v
	}
	switch n, err := strconv.ParseInt(string(v), 10, 64); {
	case err != nil:
		return columns.Fault{Err: fmt.Errorf("%.60s is no %s", v, t.Name)}
	case span != 0:
		return columns.Span(n, span)
	case stamp == columns.Day:
		return columns.Date(columns.Since1970(n, stamp))
	default:
		return columns.Local(columns.Since1970(n, stamp))
	}
}

func variableScale(o columns.Object) any {
	scale, _ := o.Get("scale")
	value, _ := o.Get("value")
	digits, ok := value.([]byte)
	if text, untyped := value.(columns.Untyped); untyped {
		var err error
		digits, err = base64.StdEncoding.DecodeString(string(text))
		ok = err == nil
	}
	n, err := strconv.Atoi(fmt.Sprint(scale))
	if !ok || err != nil {
		return o
	}
	return columns.Decimal(digits, n)
}
