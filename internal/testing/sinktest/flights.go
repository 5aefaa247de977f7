package sinktest

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Flight is a departure.
type Flight struct {
	// Number is its place in the input, which tells equal flights apart.
	Number    int64     `json:"number" parquet:"number"`
	Dest      string    `json:"dest" parquet:"dest"`
	Scheduled time.Time `json:"scheduled" parquet:"scheduled"`
}

// Flights returns those of the file that KAPPA_FLIGHTS names, or else so many that are made up.
func Flights(t *testing.T, generated int) (flights []Flight) {
	t.Helper()
	path := os.Getenv("KAPPA_FLIGHTS")
	if path == "" {
		for i := range generated {
			flights = append(flights, Flight{int64(i), fmt.Sprint("dest-", i%30), time.Date(2025, time.March, 1, 0, 3*i-i%7*20, 0, 0, time.UTC)})
		}
		return flights
	}
	f, err := os.Open(path)
	require.NoError(t, err)
	defer f.Close()
	lines, err := gzip.NewReader(f)
	require.NoError(t, err)
	for d := json.NewDecoder(lines); d.More(); {
		next := Flight{Number: int64(len(flights))}
		require.NoError(t, d.Decode(&next))
		flights = append(flights, next)
	}
	return flights
}
