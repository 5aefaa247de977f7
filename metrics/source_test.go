package metrics_test

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/metrics"
	"github.com/kappa/kappa/source"
	"github.com/kappa/kappa/source/kafkasource"
)

func TestASourcesScrape(t *testing.T) {
	cfg, topic := apptest.Config(t, "app", apptest.Broker(t, 1, "in", "copy").Addrs()), topotest.Text("in")
	kafkatest.Produce(t, cfg.Brokers, &kgo.Record{Topic: "in", Value: []byte("a")})
	origin, err := kafkasource.New(topic, kafkasource.Config{Brokers: cfg.Brokers})
	require.NoError(t, err)
	s, err := source.New(origin, topic.WithName("copy"), cfg, source.Options{Name: "mirror"})
	require.NoError(t, err)
	apptest.Start(t, s)
	<-s.CaughtUp()
	apptest.Await(t, "it is counted", func() bool { return s.Status().Written == 1 })
	text, err := testutil.CollectAndFormat(metrics.NewSourceCollector(s), expfmt.TypeTextPlain,
		"kappa_source_running", "kappa_source_records_written_total", "kappa_source_unfinished_splits", "kappa_source_behind_seconds")
	require.NoError(t, err)
	assert.Subset(t, strings.Split(string(text), "\n"), []string{
		`kappa_source_running{application="app",source="mirror"} 1`,
		`kappa_source_records_written_total{application="app",source="mirror"} 1`,
		`kappa_source_unfinished_splits{application="app",source="mirror"} 1`,
		`kappa_source_behind_seconds{application="app",source="mirror",split="0"} 0`,
	})
}
