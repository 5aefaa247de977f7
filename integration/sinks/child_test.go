//go:build unix

package sinks

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/topology"
)

// childVariable holds a spec, and makes the test binary run it instead of tests.
const childVariable = "KAPPA_TEST_CHILD"

const sinkName = "copy"

// spec describes a sink. ID names its topic too.
type spec struct {
	Kind, ID, Dir string
	Brokers       []string
}

func TestMain(m *testing.M) {
	if encoded := os.Getenv(childVariable); encoded == "" {
		m.Run()
	} else if err := runChild(encoded); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runChild runs until standard input closes, as it also does if the parent dies.
func runChild(encoded string) error {
	var s spec
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return err
	}
	to, err := kinds[s.Kind].open(s)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	topic := topology.NewTopic(s.ID, serde.String(), serde.JSON[flight]()).WithEventTime(func(f flight) time.Time { return f.Scheduled })
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	copier, err := sink.New(topic, to, kappa.Config{ID: s.ID, Brokers: s.Brokers, SessionTimeout: time.Second, Logger: log},
		sink.Options{Name: sinkName, BatchBytes: 8 << 10, BatchWait: 30 * time.Millisecond, Timeout: 2 * time.Second})
	if err != nil {
		return err
	}
	return copier.Run(ctx)
}

type child struct {
	t     *testing.T
	cmd   *exec.Cmd
	stdin io.Closer
}

func startChild(t *testing.T, s spec) *child {
	encoded, err := json.Marshal(s)
	require.NoError(t, err)
	c := &child{t: t, cmd: exec.CommandContext(t.Context(), os.Args[0])}
	c.cmd.Env, c.cmd.Stderr = append(os.Environ(), childVariable+"="+string(encoded)), t.Output()
	c.stdin, err = c.cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, c.cmd.Start())
	// The test's context has killed it by then, unless it has been waited for.
	t.Cleanup(func() { _ = c.cmd.Wait() })
	return c
}

func (c *child) signal(s syscall.Signal) { require.NoError(c.t, c.cmd.Process.Signal(s)) }

func (c *child) kill() {
	c.signal(syscall.SIGKILL)
	require.EqualError(c.t, c.cmd.Wait(), "signal: killed")
}

func (c *child) stop() {
	require.NoError(c.t, c.stdin.Close())
	require.NoError(c.t, c.cmd.Wait())
}
