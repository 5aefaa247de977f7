package main

import (
	"time"

	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
)

// An alert is raised above one multiple of the usual level and cleared below a lower
// one, so that an average near the limit does not raise it again and again.
const raiseAbove, clearBelow = 1.5, 1.2

// drift is how much of each healthy average goes into the usual level.
const drift = 0.05

// alert says that a service became slow, or recovered.
type alert struct {
	Service string
	Slow    bool
	// At is the end of the window that showed it.
	At             time.Time
	Average, Usual float64
}

// level is what is remembered about a service.
type level struct {
	Usual float64
	Slow  bool
}

var levels = store.NewKeyValue("levels", serde.String(), serde.JSON[level]())

// detect compares each average with its service's usual level.
func detect(ctx processor.Context, forward processor.Forward[string, alert]) processor.Func[string, float64] {
	state := levels.Open(ctx)
	return func(r processor.Record[string, float64]) error {
		l, known, err := state.Get(r.Key)
		if err != nil {
			return err
		}
		if !known {
			l.Usual = r.Value
		}
		limit := raiseAbove
		if l.Slow {
			limit = clearBelow
		}
		if slow := r.Value > limit*l.Usual; slow != l.Slow {
			l.Slow = slow
			// A result's time is its window's last millisecond.
			a := alert{Service: r.Key, Slow: slow, At: r.Time.Add(time.Millisecond), Average: r.Value, Usual: l.Usual}
			if err := forward(processor.Record[string, alert]{Key: r.Key, Value: a}); err != nil {
				return err
			}
		}
		if !l.Slow {
			l.Usual += drift * (r.Value - l.Usual)
		}
		return state.Put(r.Key, l)
	}
}
