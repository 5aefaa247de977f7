package pgsink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// SQLSTATE codes.
const (
	notNullViolation = "23502"
	uniqueViolation  = "23505"
	undefinedTable   = "42P01"
	duplicateTable   = "42P07"
	duplicateObject  = "42710"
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

// syntaxCodes say that a text is not of the column's type.
var syntaxCodes = []string{"22P02", "22007"}

func among(codes []string, code string) bool {
	return slices.ContainsFunc(codes, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

// errUnfit marks a fault of the description, which no record is to be skipped for.
var errUnfit = errors.New("pgsink: the Table does not fit")

// unencodable is pgx's error for a parameter, which has no type of its own.
var unencodable = regexp.MustCompile(`(?s)^failed to encode args\[(\d+)\]: (.*)$`)

// unreadable is the context that the server gives when it cannot read a parameter.
var unreadable = regexp.MustCompile(`^unnamed portal parameter \$(\d+)`)

// blame returns the error of a record's statement, as a RecordError only if another record might pass.
func blame(err error, columns []string, arguments []any, bad processor.RecordError) error {
	server, _ := errors.AsType[*pgconn.PgError](err)
	if server == nil {
		match := unencodable.FindStringSubmatch(err.Error())
		if match == nil {
			return err
		}
		i, _ := strconv.Atoi(match[1])
		bad.Err = fmt.Errorf("column %q: %w", columns[i], err)
		if strings.HasSuffix(match[2], "cannot find encode plan") {
			return fmt.Errorf("%w: %w; return a type that suits the column", errUnfit, bad.Err)
		}
		return &bad
	}
	if !among(recordCodes, server.Code) {
		return err
	}
	if server.Code == notNullViolation && !slices.Contains(columns, server.ColumnName) && server.ColumnName != "" {
		return fmt.Errorf("%w: %w; add it to Table.Columns, or give it a default", errUnfit, err)
	}
	bad.Err = err
	if match := unreadable.FindStringSubmatch(server.Where); match != nil {
		number, _ := strconv.Atoi(match[1])
		bad.Err = fmt.Errorf("column %q: %w", columns[number-1], err)
		// pgx's last resort for a type that does not suit a column is to send its String.
		if value, ok := arguments[number-1].(fmt.Stringer); ok && among(syntaxCodes, server.Code) {
			return fmt.Errorf("%w: %w; return a type that suits the column in place of %T, or a string if only some values are bad", errUnfit, bad.Err, value)
		}
	}
	return &bad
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
