package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/admin"
)

const (
	exitOK = iota
	exitDifferent
	exitUsage
	exitFailed
	exitRefused
	exitUnreachable
	exitTimeout
	exitDenied
	exitNotFound
	exitBadInput

	// These are what a shell reports for the signals.
	exitInterrupted = 130
	exitClosedPipe  = 141
	exitTerminated  = 143
)

const exitCodes = `Exit codes:
  0  done                          5  no broker can be reached
  1  diff found a difference       6  --timeout has passed
  2  bad arguments                 7  a login or a permission was denied
  3  any other failure             8  no such application, store or topic
  4  refused, as it would do harm  9  the input file cannot be used
  130, 143, 141  ended by SIGINT, by SIGTERM, or by a closed pipe`

var (
	errDifferent   = errors.New("the topics differ")
	errTimeout     = errors.New("timed out")
	errInterrupted = errors.New("interrupted")
	errTerminated  = errors.New("terminated")
	errClosedPipe  = errors.New("nobody reads the output")
)

// usageError is a fault in the arguments.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// inputError is a fault in a file to load.
type inputError struct{ error }

// stoppedError is the failure of a command whose context has ended.
type stoppedError struct{ cause, err error }

func (e stoppedError) Unwrap() error { return e.cause }

// Error gives the cause in place of the context's own words.
func (e stoppedError) Error() string {
	return strings.NewReplacer(context.Canceled.Error(), e.cause.Error(), context.DeadlineExceeded.Error(), e.cause.Error()).Replace(e.err.Error())
}

func exitCode(err error) int {
	is := func(targets ...error) bool {
		for _, target := range targets {
			if errors.Is(err, target) {
				return true
			}
		}
		return false
	}
	switch {
	case err == nil:
		return exitOK
	case is(errDifferent):
		return exitDifferent
	case errors.As(err, new(usageError)):
		return exitUsage
	case errors.As(err, new(inputError)):
		return exitBadInput
	case is(errTimeout):
		return exitTimeout
	case is(errTerminated):
		return exitTerminated
	case is(errInterrupted, context.Canceled):
		return exitInterrupted
	case is(kappa.ErrAuthentication, kappa.ErrNotAuthorized):
		return exitDenied
	case is(kappa.ErrUnreachable):
		return exitUnreachable
	case is(admin.ErrNotFound, admin.ErrNoStore, kappa.ErrMissingTopic):
		return exitNotFound
	case is(admin.ErrRunning, kappa.ErrUnfinished, admin.ErrShared, admin.ErrOccupied, admin.ErrUndecided, admin.ErrUnplaced, admin.ErrUnsettled,
		admin.ErrNotNow, admin.ErrRefused, admin.ErrHandled):
		return exitRefused
	case is(errClosedPipe):
		return exitClosedPipe
	}
	return exitFailed
}
