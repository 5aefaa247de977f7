package window

import (
	"errors"
	"fmt"
	"time"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/span"
)

// Spec describes a set of windows.
type Spec core.Handle[span.Spec]

func (s Spec) inner() span.Spec { return core.Handle[span.Spec](s).Get() }

// Tumbling returns back-to-back windows [start, start+size), aligned to the
// epoch.
func Tumbling(size time.Duration) Spec {
	ms, err := span.Millis("the window's size", size, time.Millisecond)
	return Spec(core.Hide(span.Spec{Kind: span.Hopping, Size: ms, Advance: ms, Fault: err}))
}

// WithGrace lets records correct a window's result for d after the watermark has
// passed its end. The default is none.
func (s Spec) WithGrace(d time.Duration) Spec {
	spec := s.inner()
	var err error
	spec.Grace, err = span.Millis("the grace period", d, 0)
	spec.Fault = errors.Join(spec.Fault, err)
	return Spec(core.Hide(spec))
}

func (s Spec) String() string {
	spec := s.inner()
	return fmt.Sprint(&spec)
}
