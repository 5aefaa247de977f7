//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kappa/kappa/integration/chaos/job"
	"github.com/kappa/kappa/integration/chaos/proxy"
)

// instance is a place for a child process: a state directory, a log and a proxy. One
// goroutine at a time starts and stops it.
type instance struct {
	name     string
	settings job.Settings
	proxy    *proxy.Proxy
	log      *os.File
	cluster  *cluster
	patience time.Duration
	fail     func(error)
	process  atomic.Pointer[process]
}

type process struct {
	cmd *exec.Cmd
	// sent is the signal that was sent to end it.
	sent   atomic.Int32
	exited chan struct{}
}

func (in *instance) note(format string, args ...any) {
	fmt.Fprintf(in.log, "=== %s %s\n", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

func (in *instance) running() bool { return in.process.Load() != nil }

// start returns once the process has reached a broker.
func (in *instance) start(ctx context.Context) error {
	in.cluster.up.RLock()
	defer in.cluster.up.RUnlock()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	settings, err := json.Marshal(in.settings)
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), instanceVariable+"="+string(settings))
	cmd.Stdout, cmd.Stderr = in.log, in.log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	in.note("start %s", settings)
	described := in.proxy.Described()
	if err := cmd.Start(); err != nil {
		return err
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	in.process.Store(p)
	go in.watch(p)
	return await(ctx, in.patience, 10*time.Millisecond, func(context.Context) error {
		if in.proxy.Described() == described {
			return fmt.Errorf("%s has reached no broker", in.name)
		}
		return nil
	})
}

// watch fails the run unless the process ends as it was told to.
func (in *instance) watch(p *process) {
	defer close(p.exited)
	defer in.process.Store(nil)
	_ = p.cmd.Wait()
	state, sent := p.cmd.ProcessState, syscall.Signal(p.sent.Load())
	in.note("%v", state)
	status, _ := state.Sys().(syscall.WaitStatus)
	killed := sent == syscall.SIGKILL && status.Signaled() && status.Signal() == sent
	if !killed && (sent == 0 || !state.Success()) {
		in.fail(fmt.Errorf("%s ended with %v; see %s", in.name, state, in.log.Name()))
	}
}

func (in *instance) signal(s syscall.Signal) error {
	p := in.process.Load()
	if p == nil {
		return fmt.Errorf("%s is not running", in.name)
	}
	return p.cmd.Process.Signal(s)
}

// end sends SIGKILL or SIGTERM, and waits for the process to go.
func (in *instance) end(ctx context.Context, s syscall.Signal) error {
	p := in.process.Load()
	if p == nil {
		return nil
	}
	p.sent.Store(int32(s))
	if err := p.cmd.Process.Signal(s); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-p.exited:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(in.patience):
		return fmt.Errorf("%w: %s has not stopped after %v", errHang, in.name, in.patience)
	}
}

// dump has the process, frozen or not, write its goroutines and status to its log.
func (in *instance) dump() {
	_ = in.signal(syscall.SIGCONT)
	_ = in.signal(syscall.SIGUSR1)
}

func (in *instance) close() error {
	err := in.end(context.Background(), syscall.SIGKILL)
	in.proxy.Close()
	return errors.Join(err, in.log.Close())
}
