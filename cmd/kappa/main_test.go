package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/kafkatest"
)

const (
	// childVariable makes the test binary act as the command. Its value is the line of stderr at
	// which the process kills itself, or 0.
	childVariable = "KAPPA_TEST_CHILD"
	patience      = 3 * time.Minute
)

func TestMain(m *testing.M) {
	if lines, err := strconv.Atoi(os.Getenv(childVariable)); err == nil {
		os.Exit(runProcess(&fuse{lines}))
	}
	kafkatest.RunMoreInParallel()
	os.Exit(m.Run())
}

type fuse struct{ lines int }

func (f *fuse) Write(p []byte) (int, error) {
	n, err := os.Stderr.Write(p)
	if f.lines--; f.lines == 0 {
		self, _ := os.FindProcess(os.Getpid())
		if err := self.Kill(); err != nil {
			panic(err)
		}
		time.Sleep(patience) // until the signal arrives
	}
	return n, err
}

// buffer can be read while a command writes to it.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// shell runs commands within the test's process.
type shell struct {
	t        *testing.T
	brokers  []string
	env      map[string]string
	stdin    io.Reader
	terminal bool
}

func newShell(t *testing.T) shell {
	t.Helper()
	brokers := kafkatest.Brokers(t)
	return shell{t: t, brokers: brokers, env: map[string]string{"KAPPA_BROKERS": strings.Join(brokers, ",")}}
}

func (s shell) piping(text string) shell {
	s.stdin = strings.NewReader(text)
	return s
}

// job is a command that has been started.
type job struct {
	t              *testing.T
	stdout, stderr buffer
	interrupt      func()
	done           chan struct{}
	code           int
}

func (s shell) start(args ...string) *job {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	j := &job{t: s.t, interrupt: cancel, done: make(chan struct{})}
	go func() {
		defer close(j.done)
		j.code = run(ctx, args, process{s.stdin, &j.stdout, &j.stderr, func(name string) string { return s.env[name] }, s.terminal})
	}()
	s.t.Cleanup(func() { <-j.done })
	return j
}

func (j *job) ends(code int) (stdout, stderr string) {
	j.t.Helper()
	<-j.done
	require.Equal(j.t, code, j.code, "%.2000s%s", &j.stdout, &j.stderr)
	return j.stdout.String(), j.stderr.String()
}

func (j *job) prints(text string) {
	j.t.Helper()
	require.Eventually(j.t, func() bool { return strings.Contains(j.stdout.String(), text) }, patience, 5*time.Millisecond, "%s", &j.stderr)
}

// ok returns the stdout of a command that succeeds.
func (s shell) ok(args ...string) string {
	s.t.Helper()
	stdout, _ := s.start(args...).ends(exitOK)
	return stdout
}

// fails returns the stderr of a command that ends with code.
func (s shell) fails(code int, args ...string) string {
	s.t.Helper()
	_, stderr := s.start(args...).ends(code)
	return stderr
}

// child returns the command as a process, which is killed once it has written that many lines to stderr.
func (s shell) child(lines int, args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(s.t, err)
	cmd := exec.CommandContext(s.t.Context(), self, args...)
	cmd.Env = []string{childVariable + "=" + strconv.Itoa(lines), "KAPPA_BROKERS=" + s.env["KAPPA_BROKERS"]}
	return cmd
}

func (s shell) file(content string) string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "file")
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v), text)
	return v
}
