package kappa_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

func copyTopology() *topology.Topology {
	t := topology.New()
	in := topology.NewTopic("in", serde.String(), serde.String())
	kstream.From(t, in).To(in.WithName("out"))
	return t
}

func TestNewNamesEachBadSetting(t *testing.T) {
	for want, spoil := range map[string]func(*kappa.Config){
		"Config.ID":                         func(c *kappa.Config) { c.ID = "a b" },
		"Config.ID has 201 characters":      func(c *kappa.Config) { c.ID = strings.Repeat("a", 201) },
		"Config.Brokers":                    func(c *kappa.Config) { c.Brokers = []string{""} },
		"Config.Workers":                    func(c *kappa.Config) { c.Workers = -1 },
		"Config.Memory":                     func(c *kappa.Config) { c.Workers, c.Memory = 2, 1<<20 },
		"Config.MaxLead":                    func(c *kappa.Config) { c.MaxLead = -1 },
		"Config.CommitInterval":             func(c *kappa.Config) { c.CommitInterval = 100 * time.Nanosecond },
		"Config.SessionTimeout":             func(c *kappa.Config) { c.SessionTimeout = time.Millisecond },
		"Config.TransactionTimeout":         func(c *kappa.Config) { c.TransactionTimeout = -time.Second },
		"Config.Compression":                func(c *kappa.Config) { c.Compression = kappa.Zstd + 1 },
		"Config.InternalTopics.Replication": func(c *kappa.Config) { c.InternalTopics.Replication = -1 },
		"sets retention.ms":                 func(c *kappa.Config) { c.InternalTopics.Configs = map[string]string{"retention.ms": "1"} },
	} {
		t.Run(want, func(t *testing.T) {
			cfg := kappa.Config{ID: "app", Brokers: []string{"localhost:9092"}, StateDir: t.TempDir()}
			_, err := kappa.New(copyTopology(), cfg)
			require.NoError(t, err)
			spoil(&cfg)
			_, err = kappa.New(copyTopology(), cfg)
			require.ErrorContains(t, err, want)
		})
	}
}

func TestNewReportsFaultsTogether(t *testing.T) {
	_, err := kappa.New(nil, kappa.Config{})
	for _, want := range []string{"Config.ID", "Config.Brokers", "topology.New"} {
		require.ErrorContains(t, err, want)
	}
}
