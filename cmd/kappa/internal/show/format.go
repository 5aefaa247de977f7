package show

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/window"
)

// Datum is a key or a value, ready to print.
type Datum struct {
	// Text has no line feed or tab.
	Text string
	// Misfit says that the bytes did not suit their format.
	Misfit bool
	json   json.RawMessage
}

// MarshalJSON returns the datum as a JSON value.
func (d Datum) MarshalJSON() ([]byte, error) { return d.json.MarshalJSON() }

// Format reads bytes that are not null.
type Format func([]byte) Datum

// Show returns b in the format, or as a null if it is nil.
func (f Format) Show(b []byte) Datum {
	if b == nil {
		return Datum{Text: Null}
	}
	return f(b)
}

// Formats has a Format for each built-in serde, by the serde's name, and two for any bytes.
var Formats = map[string]Format{
	"string":  text,
	"json":    document,
	"int16":   scalar(serde.Int16()),
	"int32":   scalar(serde.Int32()),
	"int64":   scalar(serde.Int64()),
	"float32": scalar(serde.Float32()),
	"float64": scalar(serde.Float64()),
	"bool":    scalar(serde.Bool()),
	"hex":     func(b []byte) Datum { return text(hex.AppendEncode(nil, b)) },
	"base64":  func(b []byte) Datum { return text(base64.StdEncoding.AppendEncode(nil, b)) },
}

// BySerde returns the Format for what a serde of the given name writes. Bytes that it cannot read are misfits.
func BySerde(name string) Format {
	switch name {
	case "bytes", "unit":
		return text
	case "hex", "base64":
	default:
		if f, ok := Formats[name]; ok {
			return f
		}
	}
	return misfit
}

// Windows has the layouts of window keys. All but sessions end in their start alone, so the size
// that is given here does not matter.
var Windows = map[string]func(inner Format) Format{
	"time":    windowed(window.Tumbling(time.Millisecond), false),
	"session": windowed(window.Session(time.Millisecond, 0), true),
}

// Names returns the names in [Formats] or [Windows], in order.
func Names[V any](choices map[string]V) []string { return slices.Sorted(maps.Keys(choices)) }

// Time returns t in RFC 3339 and UTC.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// quote returns valid UTF-8 as a JSON string.
func quote(s string) json.RawMessage {
	line, _ := JSON(s) // a string always encodes
	return json.RawMessage(line[:len(line)-1])
}

func misfit(b []byte) Datum {
	return Datum{Text: fmt.Sprintf("<hex %x>", b), Misfit: true, json: fmt.Appendf(nil, `{"undecodable":"%x"}`, b)}
}

func text(b []byte) Datum {
	if !utf8.Valid(b) {
		return misfit(b)
	}
	return Datum{Text: Word(string(b)), json: quote(string(b))}
}

func document(b []byte) Datum {
	var compact bytes.Buffer
	if !utf8.Valid(b) || json.Compact(&compact, b) != nil {
		return misfit(b)
	}
	return Datum{Text: escape(compact.String()), json: compact.Bytes()}
}

func scalar[T any](s serde.Serde[T]) Format {
	return func(b []byte) Datum {
		v, err := s.Decode(&serde.Context{}, b)
		if err != nil {
			return misfit(b)
		}
		if number, err := json.Marshal(v); err == nil {
			return Datum{Text: string(number), json: number}
		}
		// JSON has no NaN or infinity.
		return text(fmt.Append(nil, v))
	}
}

func windowed(spec window.Spec, hasEnd bool) func(Format) Format {
	keys := window.KeySerde(spec, serde.Bytes())
	return func(inner Format) Format {
		return func(b []byte) Datum {
			k, err := keys.Decode(&serde.Context{IsKey: true}, b)
			// Text that is taken for a time lies millions of years ahead.
			if err != nil || max(k.Start.Year(), k.End.Year()) > 9999 || min(k.Start.Year(), k.End.Year()) < 0 {
				return misfit(b)
			}
			d := inner(k.Key)
			d.Text += "@" + Time(k.Start)
			d.json = fmt.Appendf(nil, `{"key":%s,"start":%q`, d.json, Time(k.Start))
			if hasEnd {
				d.Text += "/" + Time(k.End)
				d.json = fmt.Appendf(d.json, `,"end":%q`, Time(k.End))
			}
			d.json = append(d.json, '}')
			return d
		}
	}
}
