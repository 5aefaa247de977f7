package parquetrows

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kappa/kappa/internal/base/columns"
)

// Unit returns the length of a time's.
func Unit(u format.TimeUnit) time.Duration {
	switch u.Value.(type) {
	case *format.MilliSeconds:
		return time.Millisecond
	case *format.MicroSeconds:
		return time.Microsecond
	default:
		return time.Nanosecond
	}
}

func integer(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// leafOf returns the reader of a column's values that are not null.
func leafOf(c parquet.Node) func(parquet.Value) any {
	switch logical := Logical(c).(type) {
	case nil:
	case *format.NullType:
		return func(parquet.Value) any { return nil }
	case *format.StringType, *format.EnumType:
		return func(v parquet.Value) any { return string(v.ByteArray()) }
	case *format.JsonType:
		return func(v parquet.Value) any { return columns.JSON(v.ByteArray()) }
	case *format.UUIDType:
		return func(v parquet.Value) any { return columns.UUID(v.ByteArray()) }
	case *format.DateType:
		return func(v parquet.Value) any { return columns.Date(columns.Since1970(integer(v), columns.Day)) }
	case *format.TimeType:
		return func(v parquet.Value) any { return columns.Span(integer(v), Unit(logical.Unit)) }
	case *format.TimestampType:
		return func(v parquet.Value) any {
			at := columns.Since1970(v.Int64(), Unit(logical.Unit))
			if logical.IsAdjustedToUTC {
				return at
			}
			return columns.Local(at)
		}
	case *format.DecimalType:
		return func(v parquet.Value) any {
			if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
				return columns.Decimal(binary.BigEndian.AppendUint64(nil, uint64(integer(v))), int(logical.Scale))
			}
			return columns.Decimal(v.ByteArray(), int(logical.Scale))
		}
	case *format.IntType:
		if !logical.IsSigned {
			return func(v parquet.Value) any {
				return columns.Number(strconv.FormatUint(uint64(integer(v))&(math.MaxUint64>>(64-logical.BitWidth)), 10))
			}
		}
	default:
		return func(parquet.Value) any {
			return columns.Fault{Err: fmt.Errorf("its type, %v, is not supported; cast it, or leave the column out", logical)}
		}
	}
	return physical
}

// julian1970 is the Julian day of 1 January 1970.
const julian1970 = 2440588

func physical(v parquet.Value) any {
	switch v.Kind() {
	case parquet.Boolean:
		return v.Boolean()
	case parquet.Int32, parquet.Int64:
		return columns.Int(integer(v))
	case parquet.Int96:
		// It is the timestamp of Spark and Hive: the nanoseconds of a day, and then the day.
		words := v.Int96()
		return columns.Since1970(int64(words[2])-julian1970, columns.Day).Add(time.Duration(uint64(words[1])<<32 | uint64(words[0])))
	case parquet.Float:
		return v.Float()
	case parquet.Double:
		return v.Double()
	default:
		return v.ByteArray()
	}
}
