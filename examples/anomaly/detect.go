package main

import (
	"cmp"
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
func detect(ctx processor.Context, forward func(alert) error) processor.Func[string, float64] {
	state := levels.Open(ctx)
	return func(r processor.Record[string, float64]) error {
		return state.Update(r.Key, func(l *level, _ bool) bool {
			l.Usual = cmp.Or(l.Usual, r.Value)
			if slow := r.Value > raiseAbove*l.Usual || l.Slow && r.Value > clearBelow*l.Usual; slow != l.Slow {
				l.Slow = slow
				// A result's time is its window's last millisecond. An error from forward ends the task by itself.
				_ = forward(alert{Service: r.Key, Slow: slow, At: r.Time.Add(time.Millisecond), Average: r.Value, Usual: l.Usual})
			}
			if !l.Slow {
				l.Usual += drift * (r.Value - l.Usual)
			}
			return true
		})
	}
}
