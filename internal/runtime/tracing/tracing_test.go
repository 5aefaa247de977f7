package tracing_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

func TestASampledRecordsTraceGoesThroughARepartitionToItsOutputs(t *testing.T) {
	t.Parallel()
	brokers, id := kafkatest.Brokers(t), kafkatest.Name(t, "traced")
	in, copies, counts := topotest.Text(id+"-in"), topotest.Text(id+"-copies"), topology.NewTopic(id+"-counts", serde.String(), serde.Int64())
	for _, name := range []string{in.Name(), copies.Name(), counts.Name()} {
		kafkatest.CreateTopic(t, brokers, name, 2, nil)
	}
	topo := topology.New()
	stream := kstream.From(topo, in)
	stream.To(copies)
	kstream.GroupBy(stream, "by-value", serde.String(), func(_, v string) string { return v }).Count("counts").To(counts)

	const traceID, parent = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	headers := map[string]string{"sampled": "00-" + traceID + "-" + parent + "-01", "unsampled": "00-" + traceID + "-" + parent + "-00", "garbled": strings.Repeat("1", 60)}
	for value, header := range headers {
		kafkatest.Produce(t, brokers, &kgo.Record{Topic: in.Name(), Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "other"}, {Key: "traceparent", Value: []byte(header)}}})
	}
	recorder := tracetest.NewSpanRecorder()
	cfg := apptest.Config(t, id, brokers)
	cfg.Tracer = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder), sdktrace.WithSampler(sdktrace.AlwaysSample())).Tracer("test")
	app, err := kappa.New(topo, cfg)
	require.NoError(t, err)
	require.NoError(t, app.RunTo(t.Context(), kappa.Bound{}))

	spans := recorder.Ended()
	require.Len(t, spans, 2)
	assert.Equal(t, "process "+in.Name(), spans[0].Name())
	assert.Equal(t, parent, spans[0].Parent().SpanID().String())
	assert.Contains(t, spans[1].Name(), "by-value")
	assert.Equal(t, spans[0].SpanContext().SpanID(), spans[1].Parent().SpanID())
	for i, topic := range []string{copies.Name(), counts.Name()} {
		headers["sampled"] = "00-" + traceID + "-" + spans[i].SpanContext().SpanID().String() + "-01"
		records := kafkatest.ReadCommitted(t, brokers, topic)
		require.Len(t, records, len(headers))
		for _, r := range records {
			want := headers[string([][]byte{r.Value, r.Key}[i])]
			assert.Equal(t, []kgo.RecordHeader{{Key: "other"}, {Key: "traceparent", Value: []byte(want)}}, r.Headers)
		}
	}
}
