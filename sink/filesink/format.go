package filesink

import (
	"encoding/json"
	"io"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/sink"
)

// Format is a kind of file.
type Format[K, V any] struct {
	// Extension ends each file's name, as does ".jsonl".
	Extension string
	// Encode writes one whole file. It is called for several partitions at once, and an error
	// from it stops the sink.
	Encode func(w io.Writer, records []sink.Record[K, V]) error
}

// JSONLines writes a line for each record: what row returns, encoded by encoding/json. row is
// given tombstones too.
func JSONLines[K, V, Row any](row func(sink.Record[K, V]) Row) Format[K, V] {
	return Format[K, V]{Extension: ".jsonl", Encode: func(w io.Writer, records []sink.Record[K, V]) error {
		lines := json.NewEncoder(w)
		lines.SetEscapeHTML(false)
		for _, r := range records {
			if err := core.Do(func() error { return lines.Encode(row(r)) }); err != nil {
				return &processor.RecordError{Position: r.Position, Node: "JSON Lines", Err: err}
			}
		}
		return nil
	}}
}
