//go:build unix

package sinks

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/internal/testing/sinktest"
)

type flight = sinktest.Flight

// feed writes flights slowly, in transactions. Every third is aborted and then written again.
func feed(t *testing.T, client *kgo.Client, flights []flight) error {
	pace, n := time.NewTicker(10*time.Millisecond), 0
	defer pace.Stop()
	for chunk := range slices.Chunk(flights, 50) {
		if n++; n%3 == 0 {
			if err := transact(t, client, chunk, kgo.TryAbort); err != nil {
				return err
			}
		}
		if err := transact(t, client, chunk, kgo.TryCommit); err != nil {
			return err
		}
		<-pace.C
	}
	return nil
}

func transact(t *testing.T, client *kgo.Client, flights []flight, end kgo.TransactionEndTry) error {
	var records []*kgo.Record
	for _, f := range flights {
		value, err := json.Marshal(f)
		if err != nil {
			return err
		}
		records = append(records, &kgo.Record{Key: strconv.AppendInt(nil, f.Number, 10), Value: value})
	}
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		return err
	}
	return client.EndTransaction(t.Context(), end)
}
