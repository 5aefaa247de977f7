// Package request is what an operator can ask of a running application's tasks.
//
// A change of state is a [Request] in the application's topic for those. It names an input partition, and the task of
// that partition carries it out before it takes another record. The task commits how far it has read the topic with the
// partition's offset, so each request has its effect exactly once, with the user's own serdes and steps.
package request

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/serde"
)

// Topic returns the name of an application's topic of requests. It has one partition, and is made when it is first needed.
func Topic(app string) string { return app + "-kappa-requests" }

// Kind is what a request asks for.
type Kind string

// The kinds, and what their records' keys and values are.
const (
	// Put sets the row of the record's key to its value, or deletes it for a null.
	Put Kind = "put"
	// Delete deletes all rows of the user's key that is the record's.
	Delete Kind = "delete"
	// Commit asks for nothing but a commit.
	Commit Kind = "commit"
	// Redrive has a step handle the record, which is a dead letter's.
	Redrive Kind = "redrive"
)

// Request is the last header of its record.
type Request struct {
	Version int    `json:"version"`
	Kind    Kind   `json:"kind"`
	Store   string `json:"store,omitempty"`
	// Replaces says that a put is refused unless the row is still there.
	Replaces bool `json:"replaces,omitempty"`
	// Suffix is how many bytes follow the user's key in the keys of the store's serde.
	Suffix int `json:"suffix,omitempty"`
	// Time is a row's, or a letter's event time.
	Time int64 `json:"time"`

	// The rest is a letter's. Written is its Kafka timestamp, and Combined says that its value stands for several records.
	Node     string        `json:"node,omitempty"`
	Source   flow.Position `json:"source,omitzero"`
	Written  int64         `json:"written,omitempty"`
	Combined bool          `json:"combined,omitempty"`
}

const (
	version = 1
	header  = "kappa-request"
)

// Record returns the request as it is stored.
func (q Request) Record(key, value []byte, headers []serde.Header, now int64) wire.Record {
	q.Version = version
	b, _ := json.Marshal(q) // this type always encodes
	return wire.Record{Key: key, Value: value, Headers: append(slices.Clip(headers), serde.Header{Key: header, Value: b}), Time: now}
}

// Cut is the inverse of [Request.Record]. It takes the header off the record.
func Cut(r *wire.Record) (q Request, _ error) {
	last := len(r.Headers) - 1
	if last < 0 || r.Headers[last].Key != header || json.Unmarshal(r.Headers[last].Value, &q) != nil || q.Version != version {
		return q, fmt.Errorf("the record at offset %d of the topic of requests is not one of format %d; upgrade kappa, or take it back with `kappa state cancel`", r.Offset, version)
	}
	r.Headers = r.Headers[:last]
	return q, nil
}
