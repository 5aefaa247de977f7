package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

func main() { os.Exit(runProcess(os.Stderr)) }

// runProcess runs the command on the process's arguments, environment and signals.
func runProcess(stderr io.Writer) int {
	// A write to a closed pipe then fails like any other, and the command can clean up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		caught := <-signals
		signal.Stop(signals) // a second one ends the process at once
		if caught == syscall.SIGTERM {
			cancel(errTerminated)
		}
		cancel(errInterrupted)
	}()
	return run(ctx, os.Args[1:], process{
		stdin: os.Stdin, stdout: os.Stdout, stderr: stderr, getenv: os.Getenv,
		terminal: term.IsTerminal(int(os.Stderr.Fd())),
	})
}
