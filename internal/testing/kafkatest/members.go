package kafkatest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
)

// AwaitMembers returns once a consumer group has settled with so many.
func AwaitMembers(t *testing.T, admin *kadm.Client, group string, n int) {
	t.Helper()
	require.Eventually(t, func() bool {
		groups, err := admin.DescribeGroups(t.Context(), group)
		g := groups[group]
		return err == nil && g.Err == nil && len(g.Members) == n && (n == 0 || g.State == "Stable")
	}, time.Minute, 20*time.Millisecond, "group %s has not settled with %d members", group, n)
}
