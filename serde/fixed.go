package serde

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Int16 writes 2 bytes, big-endian, like Java's ShortSerializer.
func Int16() Serde[int16] { return int16Serde{} }

type int16Serde struct{}

func (int16Serde) Name() string { return "int16" }

func (int16Serde) Append(_ *Context, dst []byte, v int16) ([]byte, error) {
	return binary.BigEndian.AppendUint16(dst, uint16(v)), nil
}

func (s int16Serde) Decode(_ *Context, src []byte) (int16, error) {
	if len(src) != 2 {
		return 0, wrongLength(s.Name(), 2, src)
	}
	return int16(binary.BigEndian.Uint16(src)), nil
}

// Int32 writes 4 bytes, big-endian, like Java's IntegerSerializer.
func Int32() Serde[int32] { return int32Serde{} }

type int32Serde struct{}

func (int32Serde) Name() string { return "int32" }

func (int32Serde) Append(_ *Context, dst []byte, v int32) ([]byte, error) {
	return binary.BigEndian.AppendUint32(dst, uint32(v)), nil
}

func (s int32Serde) Decode(_ *Context, src []byte) (int32, error) {
	if len(src) != 4 {
		return 0, wrongLength(s.Name(), 4, src)
	}
	return int32(binary.BigEndian.Uint32(src)), nil
}

// Int64 writes 8 bytes, big-endian, like Java's LongSerializer.
func Int64() Serde[int64] { return int64Serde{} }

type int64Serde struct{}

func (int64Serde) Name() string { return "int64" }

func (int64Serde) Append(_ *Context, dst []byte, v int64) ([]byte, error) {
	return binary.BigEndian.AppendUint64(dst, uint64(v)), nil
}

func (s int64Serde) Decode(_ *Context, src []byte) (int64, error) {
	if len(src) != 8 {
		return 0, wrongLength(s.Name(), 8, src)
	}
	return int64(binary.BigEndian.Uint64(src)), nil
}

// Float32 writes 4 bytes of IEEE 754, big-endian, like Java's FloatSerializer.
// Every bit is kept, so as keys 0 and -0 differ.
func Float32() Serde[float32] { return float32Serde{} }

type float32Serde struct{}

func (float32Serde) Name() string { return "float32" }

func (float32Serde) Append(_ *Context, dst []byte, v float32) ([]byte, error) {
	return binary.BigEndian.AppendUint32(dst, math.Float32bits(v)), nil
}

func (s float32Serde) Decode(_ *Context, src []byte) (float32, error) {
	if len(src) != 4 {
		return 0, wrongLength(s.Name(), 4, src)
	}
	return math.Float32frombits(binary.BigEndian.Uint32(src)), nil
}

// Float64 writes 8 bytes of IEEE 754, big-endian, like Java's DoubleSerializer.
// Every bit is kept, so as keys 0 and -0 differ.
func Float64() Serde[float64] { return float64Serde{} }

type float64Serde struct{}

func (float64Serde) Name() string { return "float64" }

func (float64Serde) Append(_ *Context, dst []byte, v float64) ([]byte, error) {
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(v)), nil
}

func (s float64Serde) Decode(_ *Context, src []byte) (float64, error) {
	if len(src) != 8 {
		return 0, wrongLength(s.Name(), 8, src)
	}
	return math.Float64frombits(binary.BigEndian.Uint64(src)), nil
}

// Bool writes one byte, 0 or 1, like Java's BooleanSerializer.
func Bool() Serde[bool] { return boolSerde{} }

type boolSerde struct{}

func (boolSerde) Name() string { return "bool" }

func (boolSerde) Append(_ *Context, dst []byte, v bool) ([]byte, error) {
	if v {
		return append(dst, 1), nil
	}
	return append(dst, 0), nil
}

func (s boolSerde) Decode(_ *Context, src []byte) (bool, error) {
	if len(src) != 1 {
		return false, wrongLength(s.Name(), 1, src)
	}
	if src[0] > 1 {
		return false, fmt.Errorf("bool: got the byte %#02x, want 0 or 1; %s", src[0], matchTheWriter)
	}
	return src[0] == 1, nil
}

const matchTheWriter = "use the serde that the data was written with"

func wrongLength(name string, want int, src []byte) error {
	return fmt.Errorf("%s: got %d bytes, want %d; %s", name, len(src), want, matchTheWriter)
}
