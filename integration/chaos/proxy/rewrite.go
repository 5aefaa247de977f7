package proxy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// leaks has the first version of each other answer that can name a broker's address.
var leaks = map[kmsg.Key]int16{kmsg.Produce: 10, kmsg.Fetch: 16, kmsg.DescribeCluster: 0}

// rewrite returns an answer with the proxy's addresses in place of the brokers'.
func (p *Proxy) rewrite(r request, frame []byte) ([]byte, error) {
	if since, ok := leaks[r.key]; ok && r.version >= since {
		return nil, errors.New("it can carry addresses, which the proxy must be taught to rewrite")
	}
	if r.key != kmsg.Metadata && r.key != kmsg.FindCoordinator {
		return frame, nil
	}
	answer := r.key.Response()
	answer.SetVersion(r.version)
	body := answerHeader
	if answer.IsFlexible() {
		if len(frame) == body || frame[body] != 0 {
			return nil, errors.New("its header does not end in an empty list of tags")
		}
		body++
	}
	if err := answer.ReadFrom(frame[body:]); err != nil {
		return nil, err
	}
	var errs []error
	switch a := answer.(type) {
	case *kmsg.MetadataResponse:
		for i := range a.Brokers {
			errs = append(errs, p.redirect(&a.Brokers[i].Host, &a.Brokers[i].Port))
		}
	case *kmsg.FindCoordinatorResponse:
		errs = append(errs, p.redirect(&a.Host, &a.Port))
		for i := range a.Coordinators {
			errs = append(errs, p.redirect(&a.Coordinators[i].Host, &a.Coordinators[i].Port))
		}
	}
	frame = answer.AppendTo(slices.Clone(frame[:body]))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame, errors.Join(errs...)
}

func (p *Proxy) redirect(host *string, port *int32) error {
	if *host == "" { // a refusal names no broker
		return nil
	}
	addr := net.JoinHostPort(*host, strconv.Itoa(int(*port)))
	i := slices.Index(p.brokers, addr)
	if i < 0 {
		return fmt.Errorf("it names %s, which is not among %v", addr, p.brokers)
	}
	own := p.listeners[i].Addr().(*net.TCPAddr)
	*host, *port = own.IP.String(), int32(own.Port)
	return nil
}
