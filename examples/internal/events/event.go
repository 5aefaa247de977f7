// Package events reads JSON Lines files as events with a key and a time. Start
// with [File].
package events

import (
	"time"

	"github.com/kappa/kappa/serde"
)

// Event is one line of input.
type Event struct {
	// Key is absent when the key field is missing or null.
	Key serde.Optional[string] `json:"key"`
	At  time.Time              `json:"at"`
	// Line is the event as it was written, without its line ending.
	Line string `json:"line"`
	// CRLF says that a carriage return followed the line.
	CRLF bool `json:"crlf,omitempty"`
	// Index is the event's place in the input, from 0. Loading sets it.
	Index int64 `json:"index"`
}

// Time returns the event time.
func (e Event) Time() time.Time { return e.At }

// Fields names the top-level fields that hold an event's key and time.
type Fields struct {
	Key, Time string
	// TimeFlag is the flag that sets Time, for errors to name. The default is -time.
	TimeFlag string
}
