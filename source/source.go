package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/topology"
)

// Source is one instance of a source. Those with the same kappa.Config.ID and [Options.Name] share the
// origin's splits. It runs once; to start again, make another.
type Source struct {
	instance *instance
	started  atomic.Bool
	// closer is nil unless the origin is one.
	closer io.Closer
}

// New returns a source that writes the origin's records to the topic, each once and in its split's order. The topic must
// exist. Of cfg it uses ID, Brokers, Security, Compression, InternalTopics, the two timeouts and Logger. All versions of an
// application share its inputs, and so they share a source. New reports all faults of its arguments together, and opens nothing.
func New[K, V any](origin Origin[K, V], topic topology.Topic[K, V], cfg kappa.Config, o Options) (*Source, error) {
	described := plan.TopicOf[K, V](hidden.Get(topic))
	s, err := newSettings(&described, cfg, o)
	if origin == nil {
		err = errors.Join(errors.New("source.New was given no origin"), err)
	}
	if err != nil {
		return nil, err
	}
	in := &instance{
		settings: s, list: origin.Splits, read: readerOf(origin, described), shares: make(chan share, 1), caughtUp: make(chan struct{}),
		board: board{state: Stopped, reading: map[string]*SplitStatus{}},
	}
	in.acknowledger, _ = origin.(Acknowledger)
	if d, ok := origin.(Divider); ok {
		in.division = d.Division()
	}
	closer, _ := origin.(io.Closer)
	return &Source{instance: in, closer: closer}, nil
}

// Run copies records until ctx ends, and then returns nil. It rides out failures of the brokers and of the origin.
//
// A bad record gives a *[RecordError], unless [Options.OnBadRecord] skips it. Other errors may wrap
// kappa.ErrUnreachable, kappa.ErrMissingTopic, kappa.ErrInputLost or kappa.ErrTopicRemade.
func (s *Source) Run(ctx context.Context) error {
	in := s.instance
	if s.started.Swap(true) {
		return fmt.Errorf("source %s has been run before; make another", in.Name)
	}
	if s.closer != nil {
		defer s.closer.Close()
	}
	in.board.change(func() { in.board.state = Running })
	defer in.board.change(func() { in.board.state = Stopped })
	if err := in.run(ctx); ctx.Err() == nil {
		return fmt.Errorf("source %s/%s: %w", in.application, in.Name, err)
	}
	return nil
}

// CaughtUp is closed once every split has been copied to its end or to the present, by whichever instance. From
// then on the topic fills as the origin does. Wait for it before you start an App on a long history,
// or a partition that the source fills later than the others could be taken for idle.
func (s *Source) CaughtUp() <-chan struct{} { return s.instance.caughtUp }
