package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
)

const (
	// brokerTimeout is how long a broker may work on a request, where the
	// request has a field for that. requestTimeout is how long we wait for it.
	brokerTimeout  = 10 * time.Second
	requestTimeout = brokerTimeout + 5*time.Second
	// maxIdle is below the limits after which brokers and load balancers
	// commonly drop a silent connection.
	maxIdle = 3 * time.Minute
)

// socket remembers whether I/O on it has failed, which tells a lost connection
// from an answer that could not be decoded.
type socket struct {
	net.Conn
	failed atomic.Bool
}

func (s *socket) note(err error) error {
	if err != nil {
		s.failed.Store(true)
	}
	return err
}

func (s *socket) Read(b []byte) (int, error) {
	n, err := s.Conn.Read(b)
	return n, s.note(err)
}

func (s *socket) Write(b []byte) (int, error) {
	n, err := s.Conn.Write(b)
	return n, s.note(err)
}

func (s *socket) SetReadDeadline(t time.Time) error  { return s.note(s.Conn.SetReadDeadline(t)) }
func (s *socket) SetWriteDeadline(t time.Time) error { return s.note(s.Conn.SetWriteDeadline(t)) }

type conn struct {
	sock      *socket
	broker    *sarama.Broker
	idleSince time.Time
}

// close interrupts any call on the connection and waits for sarama's reader.
// It may be called more than once.
func (c *conn) close() {
	c.sock.failed.Store(true)
	// The socket goes first: Broker.Close waits for a call in progress.
	_ = c.sock.Close()
	_ = c.broker.Close()
}

// pool lends out connections, one caller at a time each. It grows to the
// largest number of concurrent calls and shrinks as connections go unused.
type pool struct {
	cfg Config
	// life ends when the Client closes.
	life context.Context

	mu   sync.Mutex
	open map[*conn]struct{}
	// idle is keyed by address, with the longest unused first.
	idle map[string][]*conn
}

func newPool(life context.Context, cfg Config) *pool {
	return &pool{cfg: cfg, life: life, open: map[*conn]struct{}{}, idle: map[string][]*conn{}}
}

// call runs exchange on a connection to addr, once. exchange returns either
// sarama's error as it is, or what it found wrong with the answer.
func (p *pool) call(ctx context.Context, addr string, timeout time.Duration, exchange func(*sarama.Broker) error) error {
	c, err := p.borrow(ctx, addr)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	closed := make(chan struct{})
	stop := context.AfterFunc(limited, func() {
		c.close()
		close(closed)
	})
	err = exchange(c.broker)
	interrupted := !stop()
	if interrupted {
		<-closed
	}

	_, refused := errors.AsType[*refusal](err)
	answered := err == nil || refused || errors.Is(err, errOmitted)
	if answered && !interrupted {
		p.giveBack(addr, c)
		return err
	}
	lost := c.sock.failed.Load()
	p.discard(c)
	switch {
	case answered:
		return err
	case ctx.Err() != nil:
		return &linkError{addr, ctx.Err()}
	case interrupted:
		return &linkError{addr, fmt.Errorf("no answer within %v", timeout)}
	case lost:
		// The other connections to this broker are probably dead too.
		p.discard(p.takeIdle(addr, 0)...)
		return &linkError{addr, err}
	}
	if code, ok := errors.AsType[sarama.KError](err); ok {
		return Refusal(code, "broker "+addr)
	}
	return &codecError{addr, err}
}

func (p *pool) borrow(ctx context.Context, addr string) (*conn, error) {
	if p.life.Err() != nil {
		return nil, ErrClosed
	}
	p.discard(p.takeIdle(addr, maxIdle)...)
	p.mu.Lock()
	if idle := p.idle[addr]; len(idle) > 0 {
		c := idle[len(idle)-1]
		p.idle[addr] = idle[:len(idle)-1]
		p.mu.Unlock()
		return c, nil
	}
	p.mu.Unlock()
	return p.dial(ctx, addr)
}

func (p *pool) dial(ctx context.Context, addr string) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, p.cfg.ConnectTimeout)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, &linkError{addr, err}
	}
	c := &conn{sock: &socket{Conn: raw}, broker: sarama.NewBroker(addr)}
	// Open shakes hands in the background; the first call waits for that.
	if err := c.broker.Open(p.cfg.sarama(c.sock)); err != nil {
		c.close()
		return nil, fmt.Errorf("broker %s: %w", addr, err)
	}
	p.mu.Lock()
	p.open[c] = struct{}{}
	p.mu.Unlock()
	if p.life.Err() != nil {
		p.discard(c)
		return nil, ErrClosed
	}
	return c, nil
}

func (p *pool) giveBack(addr string, c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.idleSince = time.Now()
	p.idle[addr] = append(p.idle[addr], c)
}

// takeIdle removes the connections to addr that have been unused for age.
func (p *pool) takeIdle(addr string, age time.Duration) []*conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle, n := p.idle[addr], 0
	for n < len(idle) && time.Since(idle[n].idleSince) >= age {
		n++
	}
	old := slices.Clone(idle[:n])
	p.idle[addr] = slices.Delete(idle, 0, n)
	return old
}

func (p *pool) discard(conns ...*conn) {
	for _, c := range conns {
		c.close()
		p.mu.Lock()
		delete(p.open, c)
		p.mu.Unlock()
	}
}

// close closes every connection, lent or not. The pool's life must have ended.
func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.open {
		c.close()
	}
	clear(p.open)
	clear(p.idle)
}
