package main

import (
	"time"

	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
)

// caseLength is how long a card's suspect payments are gathered into one alert.
const caseLength = 15 * time.Minute

var (
	atRisk    = store.NewKeyValue("at-risk", serde.String(), serde.Int64())
	deadlines = store.NewTimers("deadlines", serde.String(), processor.EventTime)
)

// gatherCases opens a case at a card's first suspect payment, and forwards its total when
// the case's timer fires.
func gatherCases(ctx processor.Context, forward processor.Forward[string, int64]) processor.Func[string, payment] {
	totals := atRisk.Open(ctx)
	timers := deadlines.Open(ctx, func(card string, _ time.Time) error {
		cents, _, err := totals.Get(card)
		if err != nil {
			return err
		}
		if err := totals.Delete(card); err != nil {
			return err
		}
		return forward(processor.Record[string, int64]{Key: card, Value: cents})
	})
	return func(r processor.Record[string, payment]) error {
		cents, open, err := totals.Get(r.Key)
		if err == nil && !open {
			err = timers.Set(r.Key, r.Time.Add(caseLength))
		}
		if err != nil {
			return err
		}
		return totals.Put(r.Key, cents+r.Value.Cents)
	}
}
