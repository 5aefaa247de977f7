package rows

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/serde"
)

// Keys is how a store's keys are written.
type Keys struct {
	// Version is that of the user's key, within any windows.
	shape.Version
	// windows has the names of the serdes around that, the outermost first.
	windows []string
}

func keysOf(t manifest.Internal) (k Keys) {
	if len(t.Serdes) > 0 {
		k.Serde = t.Serdes[0]
	}
	for {
		if inner, ok := strings.CutPrefix(k.Serde, "nth("); ok {
			k.windows, k.Serde = append(k.windows, k.Serde), strings.TrimSuffix(inner, ")")
		} else if _, inner, ok := strings.Cut(k.Serde, "; "); ok && strings.HasPrefix(k.Serde, "window(") {
			k.windows, k.Serde = append(k.windows, k.Serde), strings.TrimSuffix(inner, ")")
		} else {
			break
		}
	}
	if len(t.Shapes) > 0 {
		k.Fields = t.Shapes[0].Current().Fields
	}
	return k
}

func suffixOf(window string) int {
	if strings.HasPrefix(window, "window(sessions") {
		return 16
	}
	return 8
}

// Suffix returns how many bytes follow the user's key.
func (k Keys) Suffix() (n int) {
	for _, w := range k.windows {
		n += suffixOf(w)
	}
	return n
}

// cut takes the windows off a key. The entry gets the outermost.
func (k Keys) cut(key []byte, e *Entry) bool {
	if len(key) < k.Suffix() {
		return false
	}
	if e.Key = key[:len(key)-k.Suffix()]; len(k.windows) == 0 {
		return true
	}
	last := serde.Some(int64(binary.BigEndian.Uint64(key[len(key)-8:])))
	if strings.HasPrefix(k.windows[0], "nth(") {
		e.Index = last
	} else if e.Start = last; suffixOf(k.windows[0]) == 16 {
		e.End = serde.Some(int64(binary.BigEndian.Uint64(key[len(key)-16:])))
	}
	return true
}

// Loose reports that people may write a key with other bytes than the serde does.
func (k Keys) Loose() bool { return k.Serde == "json" }

// Is returns a test for one key. JSON is compared by its meaning, whatever the order of its fields.
func (k Keys) Is(wanted []byte) func(key []byte) bool {
	if !k.Loose() {
		return func(key []byte) bool { return key != nil && bytes.Equal(key, wanted) }
	}
	meaning := meaningOf(wanted)
	return func(key []byte) bool {
		return key != nil && (bytes.Equal(key, wanted) || meaning != nil && reflect.DeepEqual(meaningOf(key), meaning))
	}
}

func meaningOf(text []byte) (v any) {
	d := json.NewDecoder(bytes.NewReader(text))
	if d.UseNumber(); d.Decode(&v) != nil {
		return nil
	}
	return v
}

// Task returns the one that has a key's rows, unless that cannot be told.
func (s *Store) Task(key []byte) (task int32, known bool) {
	hash, known := flow.HashNamed(s.Hash)
	if s.Partitions == 1 {
		return 0, true
	}
	if !known || s.OwnKeys || s.Suffix != s.Keys.Suffix() {
		return 0, false
	}
	return hash.Partition(key, s.Partitions), true
}

// Derived reports that the rows mirror a table before the store, and hold together: a key leaves them by a delete in that table.
func (s *Store) Derived() bool {
	return slices.Contains([]rowkey.Layout{rowkey.Suppress, rowkey.Referrers, rowkey.Referred, rowkey.TaskRanking, rowkey.Ranking}, s.Layout)
}
