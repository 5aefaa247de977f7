package reset

import "errors"

var (
	// ErrRunning says that a group has members.
	ErrRunning = errors.New("still running")
	// ErrUnfinished says that the control topic holds an intent.
	ErrUnfinished = errors.New("unfinished operation")
)

// Report is told of each step before it is taken, and of how far a long one has come.
type Report func(step string, done, total int64)
