//go:build unix

package main

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bench/internal/cluster"
	"github.com/kappa/kappa/bench/internal/input"
	"github.com/kappa/kappa/internal/testing/kafkatest"
)

// cpuTime returns the user and system time that the whole process has taken.
func cpuTime(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func median(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }

// loadInput writes an input's topics, whose names begin with prefix. All such topics are deleted in the end.
func loadInput(b *testing.B, in input.Input) (brokers []string, prefix string) {
	b.Helper()
	if !kafkatest.Real() {
		b.Skip("set KAPPA_BROKERS: an embedded broker's CPU time would count as the App's")
	}
	brokers, prefix = kafkatest.Brokers(b), kafkatest.Name(b, "bench")
	client, err := cluster.Connect(b.Context(), cluster.Broker{Address: brokers[0]})
	require.NoError(b, err)
	defer client.Close()
	admin := kafkatest.Admin(b, brokers)
	b.Cleanup(func() {
		ctx := context.WithoutCancel(b.Context())
		all, err := admin.ListTopics(ctx)
		require.NoError(b, err)
		_, err = admin.DeleteTopics(ctx, slices.DeleteFunc(all.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) })...)
		require.NoError(b, err)
	})
	for _, topic := range in.Topics {
		require.NoError(b, client.Create(b.Context(), prefix+"-"+topic))
	}
	require.NoError(b, client.Write(b.Context(), prefix, in.Records))
	return brokers, prefix
}
