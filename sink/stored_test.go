package sink

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/tool/sinkformat"
)

const positionOne = `{"version":1,"topic":"totals","appVersion":"v3","replaced":["v2"],"topicId":"AAEC","next":41}`

func claimOne() *claim {
	return &claim{part: wire.Partition{Topic: "totals-v3", Index: 2}, instance: &instance{
		topicID: "AAEC", settings: settings{name: "app/copy", declared: "totals", topic: "totals-v3", version: "v3"},
	}}
}

// Targets compare positions as text.
func TestPositionOfFormatOne(t *testing.T) {
	at, err := claimOne().resume(t.Context(), positionOne)
	require.NoError(t, err)
	require.Equal(t, int64(41), at.Next)
	require.Equal(t, positionOne, at.String()) //nolint:testifylint // the bytes matter
}

// The keys are from sha256sum, by the rule in docs/sinks.md.
func TestIdempotencyKeysOfFormatOne(t *testing.T) {
	c, r := claimOne(), &wire.Record{Key: []byte("ad-7"), Offset: 41}
	require.Equal(t, "409fe4e658d90887a59a3059b400ce59", delivery[string, string]{}.identify(c, r))
	c.IdempotentByKey = true
	require.Equal(t, "9d7b4c16347c0deea74d228e34ec3aa5", delivery[string, string]{}.identify(c, r))
}

func TestShareOfFormatOne(t *testing.T) {
	s, err := decodeShare([]byte(`{"version":1,"topic":"totals","partitions":[0,2],"total":4}`))
	require.NoError(t, err)
	require.Equal(t, share{Version: 1, Topic: "totals", Partitions: []int32{0, 2}, Total: 4}, s)
}

func FuzzPosition(f *testing.F) {
	f.Add(positionOne)
	f.Fuzz(func(t *testing.T, stored string) {
		if p, err := sinkformat.ParsePosition(stored); err == nil {
			require.GreaterOrEqual(t, p.Next, int64(0))
			again, err := sinkformat.ParsePosition(p.String())
			require.NoError(t, err)
			require.Equal(t, p.String(), again.String())
		}
	})
}
