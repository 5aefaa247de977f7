package pgsink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kappa/kappa/serde"
)

// SQLSTATE codes.
const (
	uniqueViolation = "23505"
	undefinedTable  = "42P01"
	duplicateTable  = "42P07"
	duplicateObject = "42710"
)

// passingCodes are the classes and codes that say nothing against a statement.
var passingCodes = []string{
	"08",    // connection exception
	"25006", // read only, as is a primary after a failover
	"25P03", // idle in a transaction for too long
	"25P04", // in a transaction for too long
	"40",    // deadlock, or failure to serialise
	"53",    // out of disk, memory or connections
	"55P03", // lock not available
	"57",    // cancelled, shutting down or starting up
	"58",    // system error
}

// recordCodes are the classes that blame a row's values. Others, such as those of a missing
// table or right, would be every record's.
var recordCodes = []string{
	"22", // data exception
	"23", // constraint violated
	"54", // a limit, such as that on an index entry's size
	"P0", // raised by a trigger
}

func among(codes []string, code string) bool {
	return slices.ContainsFunc(codes, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

// ofRecord reports whether a statement failed for its values. Without a code, pgx could not encode one.
func ofRecord(err error) bool {
	return !passing(err) && (code(err) == "" || among(recordCodes, code(err)))
}

// code returns the SQLSTATE of an error from the server, and otherwise "".
func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// passing reports whether the same request may yet succeed.
func passing(err error) bool {
	if errors.Is(err, serde.ErrTryAgain) {
		return true
	}
	if c := code(err); c != "" {
		return among(passingCodes, c)
	}
	return errors.As(err, new(*pgconn.ConnectError)) || errors.As(err, new(net.Error)) || pgconn.SafeToRetry(err) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, context.Canceled)
}

// classify marks the errors of an outage for the sink to retry.
func classify(err error) error {
	if err == nil || errors.Is(err, serde.ErrTryAgain) || !passing(err) {
		return err
	}
	return fmt.Errorf("%w: %w", serde.ErrTryAgain, err)
}
