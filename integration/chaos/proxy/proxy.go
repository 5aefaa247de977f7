// Package proxy stands between one Kafka client and its brokers, on loopback, and
// mistreats what passes as a [Rule] says. It rewrites the addresses in the brokers'
// answers, so a client that starts from [Proxy.Addrs] never learns of a way round it.
package proxy

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Frame describes a request or its answer.
type Frame struct {
	// Broker is an index into the proxy's brokers.
	Broker int
	Key    kmsg.Key
	Answer bool
}

// Verdict is what befalls a frame, in the order of its fields. The zero value passes it on.
type Verdict struct {
	// Cut closes the client's connection. A request still goes on to the broker.
	Cut bool
	// Delay holds up the frame and those behind it.
	Delay time.Duration
	// Drop discards the frame and all later ones of its connection, which stays open
	// until the rule is replaced.
	Drop bool
}

// Rule judges frames, one at a time.
type Rule func(Frame) Verdict

// Proxy has a listener for each broker.
type Proxy struct {
	brokers   []string
	listeners []net.Listener
	fail      func(error)
	described atomic.Int64
	closed    chan struct{}
	running   sync.WaitGroup

	mu    sync.Mutex
	rule  Rule
	links map[*link]struct{}
}

// New starts a proxy for brokers, which are the addresses that they advertise. It calls
// fail if it meets something that could lead the client past it.
func New(brokers []string, fail func(error)) (*Proxy, error) {
	p := &Proxy{brokers: brokers, fail: fail, closed: make(chan struct{}), links: map[*link]struct{}{}}
	for range brokers {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			p.Close()
			return nil, err
		}
		p.listeners = append(p.listeners, l)
	}
	for broker := range brokers {
		p.running.Go(func() { p.accept(broker) })
	}
	return p, nil
}

func (p *Proxy) accept(broker int) {
	for {
		client, err := p.listeners[broker].Accept()
		if err != nil {
			if !errors.Is(err, net.ErrClosed) {
				p.fail(err)
			}
			return
		}
		p.running.Go(func() { p.serve(broker, client) })
	}
}

// Addrs returns the addresses to give the client.
func (p *Proxy) Addrs() []string {
	var addrs []string
	for _, l := range p.listeners {
		addrs = append(addrs, l.Addr().String())
	}
	return addrs
}

// Described returns how many times the client has been told of the cluster's brokers.
func (p *Proxy) Described() int64 { return p.described.Load() }

// Set replaces the rule, which may be nil, and closes the connections that have lost frames.
func (p *Proxy) Set(rule Rule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rule = rule
	for l := range p.links {
		if l.broken {
			_ = l.client.Close()
		}
	}
}

// Cut closes the client's connections, and returns how many there were.
func (p *Proxy) Cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		_ = l.client.Close()
	}
	return len(p.links)
}

// Close ends every connection and waits for that. Call it once.
func (p *Proxy) Close() {
	close(p.closed)
	for _, l := range p.listeners {
		_ = l.Close()
	}
	p.Cut()
	p.running.Wait()
}
