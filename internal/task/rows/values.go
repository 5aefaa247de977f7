package rows

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/exact"
	"github.com/kappa/kappa/serde"
)

// meanSerde names what a mean is stored by. Users see a [mean].
const meanSerde = "sum-and-count"

// summaryPrefix begins the name of what a stat is stored by.
const summaryPrefix = "summary("

type mean struct {
	Sum   float64 `json:"sum"`
	Count int64   `json:"count"`
}

// shape returns that of the store's type number holds. An early release has described it by a name alone.
func (s *Store) shape(holds int) shape.Shape {
	switch {
	case holds < len(s.Shapes) && len(s.Shapes[holds]) > 0:
		return s.Shapes[holds]
	case holds < len(s.Serdes):
		return shape.Shape{{Serde: s.Serdes[holds]}}
	}
	return shape.Shape{{}}
}

// Values returns the version of the values that [Store.Seal] takes.
func (s *Store) Values() shape.Version {
	v := s.shape(1).Current()
	switch {
	case v.Serde == meanSerde:
		v.Serde = "json"
	case s.Layout == rowkey.Ranking || s.Layout == rowkey.TaskRanking:
		v = shape.Version{}
	}
	return v
}

// open returns a stored value as the user's serde has written it, and that serde's name.
func (s *Store) open(holds int, stored []byte) (value []byte, serdeName string) {
	versions := s.shape(holds)
	if versions.Current().Flagged {
		if len(stored) == 0 {
			return nil, versions.Current().Serde
		}
		stored = stored[1:]
	}
	version, value := shape.CutVersion(stored)
	if version >= len(versions) || s.Layout == rowkey.Ranking || s.Layout == rowkey.TaskRanking {
		return stored, ""
	}
	serdeName = versions[version].Serde
	// A summary begins with its result, which may be another summary.
	for strings.HasPrefix(serdeName, summaryPrefix) && strings.Contains(serdeName, ") of ") {
		value, serdeName = optional(&operator.Fields{Rest: value}), serdeName[len(summaryPrefix):strings.LastIndex(serdeName, ") of ")]
		_, value = shape.CutVersion(value)
	}
	switch {
	case serdeName == meanSerde && len(value) >= 16:
		split := len(value) - 8
		sum, err := exact.ParseFloat(value[:split])
		if text, failure := json.Marshal(mean{sum.Over(1), int64(binary.BigEndian.Uint64(value[split:]))}); err == nil && failure == nil {
			return text, "json"
		}
	case serdeName == "float64" && s.step == "sum":
		if sum, err := exact.ParseFloat(value); err == nil {
			value = binary.BigEndian.AppendUint64(nil, math.Float64bits(sum.Over(1)))
		}
	}
	return value, serdeName
}

// Seal returns the bytes of a row whose [Entry] is Whole and has the given value.
func (s *Store) Seal(value []byte) (stored []byte, _ error) {
	versions := s.shape(1)
	if versions.Current().Serde == meanSerde {
		var m mean
		if err := json.Unmarshal(value, &m); err != nil || m.Count < 1 {
			return nil, errors.New(`a mean is a sum and a positive count, as in {"sum":7.5,"count":3}`)
		}
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, math.Float64bits(m.Sum)), uint64(m.Count)), nil
	}
	if stored = []byte{}; versions.Current().Flagged {
		stored = append(stored, 1)
	}
	return append(shape.AppendVersion(stored, len(versions)-1), value...), nil
}

// ErrFormat means that text cannot be turned into a serde's bytes without that serde.
var ErrFormat = errors.New("only the application can write that format")

// Encode returns the bytes that text stands for in a format: a built-in serde's name, "hex" or "base64". If
// format is empty, it is that of v.
func Encode(text, format string, v shape.Version) (b []byte, err error) {
	var n int64
	var f float64
	switch format = cmp.Or(format, v.Serde); format {
	case "string", "bytes":
		b = []byte(text)
	case "hex":
		b, err = hex.DecodeString(text)
	case "base64":
		b, err = base64.StdEncoding.DecodeString(text)
	case "unit":
		if text != "" {
			err = errors.New("it has no value")
		}
	case "json":
		b, err = document(text, v)
	case "int16", "int32", "int64":
		bits, _ := strconv.Atoi(format[len("int"):])
		n, err = strconv.ParseInt(text, 10, bits)
		b = binary.BigEndian.AppendUint64(nil, uint64(n))[8-bits/8:]
	case "float32":
		f, err = strconv.ParseFloat(text, 32)
		b = binary.BigEndian.AppendUint32(nil, math.Float32bits(float32(f)))
	case "float64":
		f, err = strconv.ParseFloat(text, 64)
		b = binary.BigEndian.AppendUint64(nil, math.Float64bits(f))
	case "bool":
		var yes bool
		if yes, err = strconv.ParseBool(text); err == nil {
			b, err = serde.Bool().Append(&serde.Context{}, nil, yes)
		}
	default:
		return nil, fmt.Errorf("%w: %s; give the bytes in hex or base64", ErrFormat, cmp.Or(format, "kappa's own"))
	}
	if err != nil {
		return nil, fmt.Errorf("%.64q is no %s: %w", text, format, err)
	}
	return append([]byte{}, b...), nil
}

// document lets a string go without its quotes. It refuses a field that the type lacks, which decoding would drop.
func document(text string, v shape.Version) ([]byte, error) {
	root, _ := v.Field("")
	if root.Type == "string" && !strings.HasPrefix(text, `"`) || root.Type == "custom" && !json.Valid([]byte(text)) {
		return serde.JSON[string]().Append(&serde.Context{}, nil, text)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(text)); err != nil {
		return nil, err
	}
	if root.Type != "object" || len(v.Fields) >= shape.MaxFields {
		return compact.Bytes(), nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(compact.Bytes(), &fields); err != nil {
		return nil, errors.New("the type is an object")
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if _, ok := v.Field("." + name); !ok {
			return nil, fmt.Errorf("the type has no field %q", name)
		}
	}
	return compact.Bytes(), nil
}
