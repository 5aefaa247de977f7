package source

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Instances of two releases must agree on whose each series is.
func TestShareOfFormatOne(t *testing.T) {
	var s share
	require.NoError(t, json.Unmarshal([]byte(`{"version":1,"topic":"sales","index":2,"members":7}`), &s))
	require.Equal(t, share{Version: shareVersion, Topic: "sales", Index: 2, Members: 7}, s)
	for series, owner := range map[string]int{"0": 0, "9": 2, "files-3": 6, "orders": 5, "shardId-000000000012": 3} {
		for s.Index = 0; s.Index < s.Members; s.Index++ {
			assert.Equal(t, s.Index == owner, s.has(series), series)
		}
	}
}
