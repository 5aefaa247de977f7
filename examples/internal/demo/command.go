package demo

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

// Command is an example that takes arguments, which it parses into an O.
type Command[O any] struct {
	Name  string
	Parse func(args []string, stderr io.Writer) (O, error)
	Do    func(ctx context.Context, o O, stdout, stderr io.Writer) error
}

// Main runs the command on the process's arguments, and exits.
func (c Command[O]) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := c.Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

// Run returns the exit code: 2 for bad arguments, and 1 for any other failure.
func (c Command[O]) Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	o, err := c.Parse(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if err != nil {
		fmt.Fprintf(stderr, "%s: %v\nRun with -h for the flags.\n", c.Name, err)
		return 2
	}
	if err := c.Do(ctx, o, stdout, stderr); err != nil {
		fmt.Fprintf(stderr, "%s: %v\n", c.Name, err)
		return 1
	}
	return 0
}
