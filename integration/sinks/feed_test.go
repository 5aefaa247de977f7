//go:build unix

package sinks

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

type flight struct {
	// Number is its place in the input, which tells equal flights apart.
	Number    int64     `json:"number" parquet:"number"`
	Dest      string    `json:"dest" parquet:"dest"`
	Scheduled time.Time `json:"scheduled" parquet:"scheduled"`
}

func loadFlights(t *testing.T, generated int) (flights []flight) {
	t.Helper()
	path := os.Getenv("KAPPA_FLIGHTS")
	if path == "" {
		for i := range generated {
			flights = append(flights, flight{int64(i), fmt.Sprint("dest-", i%30), time.Date(2025, time.March, 1, 0, 3*i-i%7*20, 0, 0, time.UTC)})
		}
		return flights
	}
	f, err := os.Open(path)
	require.NoError(t, err)
	defer f.Close()
	lines, err := gzip.NewReader(f)
	require.NoError(t, err)
	for d := json.NewDecoder(lines); d.More(); {
		next := flight{Number: int64(len(flights))}
		require.NoError(t, d.Decode(&next))
		flights = append(flights, next)
	}
	return flights
}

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
