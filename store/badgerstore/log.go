package badgerstore

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
)

// badgerLog forwards Badger's log. What Badger calls information is detail to
// an application, and its debugging has several lines for each transaction.
type badgerLog struct {
	logger     *slog.Logger
	audit      *audit // may be nil
	firstError atomic.Pointer[string]
}

func (l *badgerLog) Errorf(format string, args ...any) {
	message := sprint(format, args)
	l.firstError.CompareAndSwap(nil, &message)
	l.logger.Error(message)
}

func (l *badgerLog) Warningf(format string, args ...any) {
	l.observe(format, args)
	l.logger.Warn(sprint(format, args))
}

func (l *badgerLog) Infof(format string, args ...any) {
	if l.logger.Enabled(context.Background(), slog.LevelDebug) {
		l.logger.Debug(sprint(format, args))
	}
}

func (l *badgerLog) Debugf(format string, args ...any) { l.observe(format, args) }

// The lines of Badger's levels.go that the audit goes by. Each begins with the compactor's number.
const (
	logBuilt     = "[%d] LOG Compact. Added %d keys. Skipped %d keys. Iteration took: %v"
	logSucceeded = "[Compactor: %d] Compaction for level: %d DONE"
	logFailed    = "[Compactor: %d] LOG Compact FAILED with error: %+v: %+v"
)

func (l *badgerLog) observe(format string, args []any) {
	if l.audit == nil || len(args) < 2 {
		return
	}
	compactor, _ := args[0].(int)
	switch format {
	case logBuilt:
		if keys, ok := args[1].(uint64); ok {
			l.audit.built(compactor, keys)
		}
	case logSucceeded, logFailed:
		l.audit.end(compactor, format == logSucceeded)
	}
}

func sprint(format string, args []any) string {
	return strings.TrimSpace(fmt.Sprintf(format, args...))
}
