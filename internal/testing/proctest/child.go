//go:build unix

package proctest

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

	"github.com/stretchr/testify/require"
)

// variable holds a child's description, and makes the test binary run that instead of tests.
const variable = "KAPPA_TEST_CHILD"

// Main is a TestMain. In a child, the context of run ends when standard input closes, as it also does if the parent dies.
func Main[Spec any](m *testing.M, run func(context.Context, Spec) error) {
	encoded := os.Getenv(variable)
	if encoded == "" {
		m.Run()
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	var spec Spec
	err := json.Unmarshal([]byte(encoded), &spec)
	if err == nil {
		err = run(ctx, spec)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Logger writes a child's warnings to its parent's test.
func Logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// Child is a process that ends with its test at the latest.
type Child struct {
	t     *testing.T
	cmd   *exec.Cmd
	stdin io.Closer
}

// Start has a child run what the spec describes.
func Start[Spec any](t *testing.T, spec Spec) *Child {
	encoded, err := json.Marshal(spec)
	require.NoError(t, err)
	c := &Child{t: t, cmd: exec.CommandContext(t.Context(), os.Args[0])}
	c.cmd.Env, c.cmd.Stderr = append(os.Environ(), variable+"="+string(encoded)), t.Output()
	c.stdin, err = c.cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, c.cmd.Start())
	// The test's context has killed it by then, unless it has been waited for.
	t.Cleanup(func() { _ = c.cmd.Wait() })
	return c
}

// Signal sends it one.
func (c *Child) Signal(s syscall.Signal) { require.NoError(c.t, c.cmd.Process.Signal(s)) }

// Kill requires that it was still running.
func (c *Child) Kill() {
	c.Signal(syscall.SIGKILL)
	require.EqualError(c.t, c.cmd.Wait(), "signal: killed")
}

// Stop requires it to end without an error.
func (c *Child) Stop() {
	require.NoError(c.t, c.stdin.Close())
	require.NoError(c.t, c.cmd.Wait())
}
