package proxy

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// A request begins with its size, key, version and correlation id; an answer with
	// its size and that id.
	requestHeader = 12
	answerHeader  = 8
	maxFrame      = 1 << 28
)

type request struct {
	key     kmsg.Key
	version int16
}

// link is a client's connection and its continuation to the broker.
type link struct {
	broker         int
	client, server net.Conn
	// broken says that it has lost a frame. The proxy's mutex guards it.
	broken bool
	// asked has the request of each correlation id that awaits its answer.
	asked sync.Map
}

func (p *Proxy) serve(broker int, client net.Conn) {
	defer client.Close()
	server, err := net.DialTimeout("tcp", p.brokers[broker], 5*time.Second)
	if err != nil {
		return
	}
	defer server.Close()
	// Dialling a closed port in the ephemeral range can connect a socket to itself.
	if server.LocalAddr().String() == server.RemoteAddr().String() {
		return
	}
	l := &link{broker: broker, client: client, server: server}
	p.mu.Lock()
	p.links[l] = struct{}{}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
	}()
	select {
	case <-p.closed:
		return
	default:
	}
	// The broker's side outlives the client's, for a request that is still held up.
	p.running.Go(func() {
		defer client.Close()
		p.answers(l)
	})
	p.requests(l)
}

func (p *Proxy) requests(l *link) {
	for {
		frame, err := readFrame(l.client, requestHeader)
		if err != nil {
			return
		}
		r := request{kmsg.Key(binary.BigEndian.Uint16(frame[4:])), int16(binary.BigEndian.Uint16(frame[6:]))}
		l.asked.Store(binary.BigEndian.Uint32(frame[8:]), r)
		if p.judge(l, Frame{Broker: l.broker, Key: r.key}) {
			if _, err := l.server.Write(frame); err != nil {
				return
			}
		}
	}
}

func (p *Proxy) answers(l *link) {
	for {
		frame, err := readFrame(l.server, answerHeader)
		if err != nil {
			return
		}
		asked, _ := l.asked.LoadAndDelete(binary.BigEndian.Uint32(frame[4:]))
		r, ok := asked.(request)
		if !ok {
			p.fail(fmt.Errorf("proxy: %s answered what was not asked", p.brokers[l.broker]))
			return
		}
		if frame, err = p.rewrite(r, frame); err != nil {
			p.fail(fmt.Errorf("proxy: the answer to %s v%d: %w", r.key.Name(), r.version, err))
			return
		}
		if !p.judge(l, Frame{Broker: l.broker, Key: r.key, Answer: true}) {
			continue
		}
		if _, err := l.client.Write(frame); err != nil {
			return
		}
		if r.key == kmsg.Metadata {
			p.described.Add(1)
		}
	}
}

// judge applies the rule, and reports whether to pass the frame on.
func (p *Proxy) judge(l *link, f Frame) bool {
	var v Verdict
	p.mu.Lock()
	if p.rule != nil && !l.broken {
		v = p.rule(f)
	}
	l.broken = l.broken || v.Drop
	pass := !l.broken
	p.mu.Unlock()
	if v.Cut {
		_ = l.client.Close()
	}
	if v.Delay > 0 {
		select {
		case <-time.After(v.Delay):
		case <-p.closed:
		}
	}
	return pass
}

// readFrame returns a frame with its size.
func readFrame(r io.Reader, least int) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	size := len(prefix) + int(binary.BigEndian.Uint32(prefix[:]))
	if size < least || size > maxFrame {
		return nil, fmt.Errorf("a frame of %d bytes", size)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame[copy(frame, prefix[:]):])
	return frame, err
}
