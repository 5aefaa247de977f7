// Package child runs a contender's process, and reads from Linux's /proc what a process has used.
package child

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/bench/internal/job"
)

// Command says how to start a contender.
type Command struct {
	Name      string
	Args, Env []string
	// JVM is set if the contender needs a warm-up.
	JVM bool
}

// Process is a running contender. Kill it when done.
type Process struct {
	cmd   *exec.Cmd
	in    io.Writer
	lines chan string
	peak  atomic.Int64
	// Context ends when the process does, with what it last logged as the cause.
	Context context.Context
}

const (
	// patience bounds the wait for a contender's answer.
	patience = 5 * time.Minute
	logTail  = 4 << 10
)

// Start starts a process, which logs to a new file in dir and is killed when ctx ends.
func Start(ctx context.Context, c Command, dir string) (*Process, error) {
	log, err := os.CreateTemp(dir, "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), c.Env...), log
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	alive, end := context.WithCancelCause(ctx)
	p := &Process{cmd: cmd, in: in, lines: make(chan string, 16), Context: alive}
	go func() {
		defer close(p.lines)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			p.lines <- lines.Text()
		}
		err := cmd.Wait()
		logged, _ := os.ReadFile(log.Name())
		end(errors.Join(fmt.Errorf("%s has exited, and logged: %s", c.Name, logged[max(0, len(logged)-logTail):]), err))
	}()
	go p.watchMemory()
	return p, nil
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Send gives the contender a job.
func (p *Process) Send(j job.Job) error {
	p.peak.Store(0)
	_, err := fmt.Fprintln(p.in, j)
	return err
}

// Await waits for a line that begins with a word, and returns the rest of it.
func (p *Process) Await(word string) (string, error) {
	for deadline := time.After(patience); ; {
		select {
		case line, open := <-p.lines:
			if !open {
				return "", context.Cause(p.Context)
			}
			if first, rest, _ := strings.Cut(line, " "); first == word {
				return rest, nil
			}
		case <-deadline:
			return "", fmt.Errorf("the contender has not %s in %v", word, patience)
		}
	}
}

// Begin gives the contender a job, and waits until that has started.
func (p *Process) Begin(j job.Job) error {
	sendErr := p.Send(j)
	_, err := p.Await(job.Started)
	return errors.Join(sendErr, err)
}

// Stop ends the job in good order. The process can then take another.
func (p *Process) Stop() error {
	_, sendErr := fmt.Fprintln(p.in, "stop")
	_, err := p.Await(job.Stopped)
	return errors.Join(sendErr, err)
}

// Kill sends SIGKILL, and waits for the process to end. Killing twice is harmless.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	for open := true; open; {
		_, open = <-p.lines
	}
}
