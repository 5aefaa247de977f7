package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/kappa/kappa/topology"
)

// Main runs an example that takes no arguments, and exits if it fails.
func Main(name string, run func(ctx context.Context, stdout, stderr io.Writer) error) {
	if len(os.Args) > 1 {
		fmt.Fprintf(os.Stderr, "%s makes its own input and takes no arguments; for your own data, see examples/count\n", name)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// Script is a topology, with its inputs and the names of its output topics.
type Script struct {
	Topology *topology.Topology
	Inputs   []Feed
	Outputs  []string
}

// Play runs the script to its end on an embedded broker, with three partitions in
// each topic, and then calls report to read the outputs. kappa's warnings go to log.
func (s Script) Play(ctx context.Context, log io.Writer, report func(*Cluster) error) (err error) {
	c, err := Open(ctx, "example", nil, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close(ctx)) }()
	for _, name := range s.Outputs {
		if err := c.create(ctx, name, 3); err != nil {
			return err
		}
	}
	for _, in := range s.Inputs {
		if err := c.create(ctx, in.topic, 3); err != nil {
			return err
		}
		if err := in.write(ctx, c.config); err != nil {
			return err
		}
	}
	if _, err := c.Run(ctx, s.Topology, 1); err != nil {
		return err
	}
	return report(c)
}
