package pulsarsource

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPositionOfFormatOne(t *testing.T) {
	p, err := parsePosition("12:345:-1")
	require.NoError(t, err)
	require.Equal(t, []int64{12, 345}, []int64{p.entry().LedgerID(), p.entry().EntryID()})
	require.Equal(t, "12:345:-1", p.String())
}
