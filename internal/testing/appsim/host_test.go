package appsim

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/testing/appsim/job"
	"github.com/kappa/kappa/store"
)

// host is a machine, on which a supervisor starts the application again whenever it has ended.
type host struct {
	name string
	disk disk
	// process is the latest, or nil. No other is started while off is shut.
	process *process
	off     gate
	starts  int
	// lateJoin is when a JoinGroup last arrived from a process that had ended, in epoch nanoseconds.
	lateJoin atomic.Int64
}

// process is one run of an App.
type process struct {
	name    string
	host    *host
	dir     string
	app     *kappa.App
	started time.Time

	cancel context.CancelFunc
	// cancelled is when the supervisor first saw that it had been told to stop.
	cancelled time.Time
	// err is what Run returned, once done is closed.
	done chan struct{}
	err  error

	// A process cannot be killed within another. Once dead is closed it reaches neither brokers
	// nor disk, and its successor gets the files that it had at that moment.
	dead    chan struct{}
	killing sync.Once
	files   map[string][]byte

	frozen gate
	cut    [brokers]gate
	// quota is the wait in milliseconds that follows each write and fetch, while throttled is shut.
	throttled gate
	quota     atomic.Int64
	// Each call of a function takes delay, while slow is shut.
	slow  gate
	delay atomic.Int64
	// The next call in the node that is to hang waits for hung.
	toHang atomic.Pointer[string]
	hung   gate
	// deleted says that its state directory was.
	deleted bool
	// heldAt is when a fault was last seen to hold up its functions or its disk.
	heldAt time.Time
	// mounted says that it has Badger open.
	mounted atomic.Bool

	mu sync.Mutex
	// calls counts by node the calls that a fault is holding up.
	calls map[string]int
}

func (p *process) isDead() bool { return isClosed(p.dead) }

func (p *process) alive() bool { return p != nil && !p.isDead() && !isClosed(p.done) }

// visit is the body of the job's functions.
func (p *process) visit(node string) {
	target := p.toHang.Load()
	hangs := target != nil && *target == node && p.toHang.CompareAndSwap(target, nil)
	if !hangs && !p.slow.isShut() && !p.frozen.isShut() {
		return
	}
	p.mu.Lock()
	p.calls[node]++
	p.mu.Unlock()
	if hangs {
		p.hung.pass(p.dead)
	} else if p.slow.isShut() {
		sleep(time.Duration(p.delay.Load()), p.dead)
	}
	p.frozen.pass(p.dead)
	p.mu.Lock()
	p.calls[node]--
	p.mu.Unlock()
}

// isIn reports whether a fault is holding a call up in a node.
func (p *process) isIn(node string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.calls[node] > 0
}

// kill may be called from any goroutine.
func (p *process) kill() {
	p.killing.Do(func() {
		p.files = map[string][]byte{}
		notes, _ := fs.Glob(os.DirFS(p.dir), "commits/*")
		for _, name := range append(notes, "identity.json") {
			if data, err := os.ReadFile(filepath.Join(p.dir, name)); err == nil {
				p.files[name] = data
			}
		}
		close(p.dead)
		p.cancel()
	})
}

// stop asks Run to return.
func (p *process) stop() {
	if p.cancel(); p.cancelled.IsZero() {
		p.cancelled = time.Now()
	}
}

func (p *process) heal() {
	for _, g := range []*gate{&p.frozen, &p.throttled, &p.slow, &p.hung} {
		g.open()
	}
	for b := range brokers {
		p.cut[b].open()
	}
	p.toHang.Store(nil)
}

// bequeath returns a state directory with what the process left. A killed one still has its own locked.
func (p *process) bequeath(fresh string) (string, error) {
	if !p.isDead() {
		return p.dir, nil
	}
	err := os.MkdirAll(filepath.Join(fresh, "commits"), 0o700)
	for name, data := range p.files {
		err = errors.Join(err, os.WriteFile(filepath.Join(fresh, name), data, 0o600))
	}
	if p.host.disk.backend != nil && !p.deleted {
		if moved := os.Rename(filepath.Join(p.dir, "stores"), filepath.Join(fresh, "stores")); !errors.Is(moved, fs.ErrNotExist) {
			err = errors.Join(err, moved)
		}
	}
	return fresh, err
}

func (w *world) start(h *host) {
	h.starts++
	p := &process{
		name: fmt.Sprintf("%s%d", h.name, h.starts), host: h, started: time.Now(),
		done: make(chan struct{}), dead: make(chan struct{}), calls: map[string]int{},
	}
	var err error
	if p.dir = filepath.Join(w.dir, p.name); h.process != nil {
		p.dir, err = h.process.bequeath(p.dir)
		w.must(err)
	}
	cfg := w.config
	cfg.StateDir, cfg.Backend, cfg.Logger = p.dir, mount{&h.disk, p}, w.history.logger(p)
	p.app, err = kappa.New(job.New(p.visit), cfg)
	w.must(err)
	ctx := kafka.WithDialer(context.Background(), func(ctx context.Context, _, addr string) (net.Conn, error) {
		return w.network.dial(ctx, p, addr)
	})
	ctx, p.cancel = context.WithCancel(ctx)
	h.process, w.running = p, append(w.running, p)
	w.history.note("%s starts", p.name)
	go func() {
		defer close(p.done)
		p.err = p.app.Run(ctx)
	}()
}

// supervise sees that each Run ends in time and for a good reason, and starts the next.
func (w *world) supervise() {
	running := w.running[:0]
	for _, p := range w.running {
		if p.hung.isShut() || p.frozen.isShut() || p.host.disk.stalled.isShut() {
			p.heldAt = time.Now()
		}
		if isClosed(p.done) {
			w.history.note("%s has ended: %v", p.name, p.err)
			if p.cancel(); !p.excused(w.config.TransactionTimeout) {
				w.failf("%s ended for no good reason: %v", p.name, p.err)
			}
			if errors.Is(p.err, kappa.ErrStuck) {
				// What was left behind ends with the process.
				p.kill()
			}
			continue
		}
		running = append(running, p)
		if p.isDead() && p.cancelled.IsZero() {
			p.cancelled = time.Now()
		}
		if !p.cancelled.IsZero() && time.Since(p.cancelled) > w.stopBound()+tick {
			w.failf("the Run of %s has not returned %v after it was cancelled", p.name, w.stopBound())
		}
	}
	w.running = running
	for _, h := range w.hosts {
		// Badger's files can be taken over only once they are closed.
		p := h.process
		if !h.off.isShut() && (p == nil || (p.isDead() || !slices.Contains(w.running, p)) && !p.mounted.Load()) {
			w.start(h)
		}
	}
}

// excused reports whether a fault accounts for the way in which Run has ended.
func (p *process) excused(transactionTimeout time.Duration) bool {
	switch {
	case p.isDead():
		return true
	case errors.Is(p.err, kappa.ErrStuck):
		// A stop gives up on a call after that timeout, and may then spend a while on its last requests.
		outlasted := !p.cancelled.IsZero() && p.heldAt.Sub(p.cancelled) >= transactionTimeout-tick
		return outlasted || time.Since(p.heldAt) < time.Second
	case errors.Is(p.err, sarama.ErrFencedInstancedId):
		// Its predecessor's join cannot be told from that of a second process with a copy of its directory.
		return p.host.lateJoin.Load() >= p.started.UnixNano()
	case p.err == nil:
		return !p.cancelled.IsZero()
	}
	return errors.Is(p.err, errDisk) || errors.Is(p.err, store.ErrDamaged) || errors.Is(p.err, kappa.ErrUnreachable)
}
