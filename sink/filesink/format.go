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
	// Encode writes one whole file, or nothing if it leaves every record out. It is called for several
	// partitions at once, and its errors are as a sink.Target's. [New] tries it on no records.
	Encode func(w io.Writer, records []sink.Record[K, V]) error
}

// JSONLines writes a line for each record: what row returns, encoded by encoding/json. row is
// given tombstones too, and returns false to leave a record out.
func JSONLines[K, V, Row any](row func(sink.Record[K, V]) (Row, bool)) Format[K, V] {
	return Format[K, V]{Extension: ".jsonl", Encode: func(w io.Writer, records []sink.Record[K, V]) error {
		lines := json.NewEncoder(w)
		lines.SetEscapeHTML(false)
		for _, r := range records {
			err := core.Do(func() error {
				if line, keep := row(r); keep {
					return lines.Encode(line)
				}
				return nil
			})
			if err != nil {
				return &processor.RecordError{Position: r.Position, Node: "JSON Lines", Err: err}
			}
		}
		return nil
	}}
}
