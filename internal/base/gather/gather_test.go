package gather

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCallersShareRequestsAndKeepTheirOwnFates(t *testing.T) {
	for _, odd := range []string{"", "hangs", "fails"} {
		synctest.Test(t, func(t *testing.T) {
			var g Asker[string, []string]
			var requests atomic.Int64
			ask := func(ctx context.Context, questions []string) ([]string, error) {
				requests.Add(1)
				time.Sleep(time.Millisecond)
				switch {
				case slices.Contains(questions, "hangs"):
					<-ctx.Done()
					return nil, ctx.Err()
				case slices.Contains(questions, "fails"):
					return nil, assert.AnError
				}
				return questions, nil
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var all sync.WaitGroup
			for i := range 100 {
				all.Go(func() {
					question, began := strconv.Itoa(i), time.Now()
					if i == 50 {
						question = cmp.Or(odd, question)
					}
					answer, err := g.Ask(ctx, []string{question}, ask)
					if assert.Equal(t, question == odd, err != nil) && err == nil {
						assert.Contains(t, answer, question)
						assert.Less(t, time.Since(began), 2*patience)
					}
				})
			}
			if all.Wait(); odd == "" {
				assert.LessOrEqual(t, requests.Load(), int64(2))
			}
		})
	}
}
