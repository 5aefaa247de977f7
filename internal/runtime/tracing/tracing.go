// Package tracing continues the OpenTelemetry traces that records carry in their headers.
package tracing

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/serde"
)

const (
	parentHeader = "traceparent"
	stateHeader  = "tracestate"
)

// New returns the tracing of an application, or nil without a tracer.
func New(tracer trace.Tracer, application string) task.Trace {
	if tracer == nil {
		return nil
	}
	return func(p wire.Partition, offset int64, headers []serde.Header) ([]serde.Header, func(error)) {
		if !maybeSampled(headers) {
			return nil, nil
		}
		parent := propagation.TraceContext{}.Extract(context.Background(), &carrier{headers})
		if !trace.SpanContextFromContext(parent).IsSampled() {
			return nil, nil
		}
		ctx, span := tracer.Start(parent, "process "+p.Topic, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
			attribute.String("messaging.system", "kafka"), attribute.String("messaging.operation.name", "process"),
			attribute.String("messaging.operation.type", "process"), attribute.String("messaging.consumer.group.name", application),
			attribute.String("messaging.destination.name", p.Topic), attribute.String("messaging.destination.partition.id", strconv.Itoa(int(p.Index))),
			attribute.Int64("messaging.kafka.offset", offset),
		))
		out := carrier{slices.DeleteFunc(slices.Clone(headers), func(h serde.Header) bool { return h.Key == parentHeader || h.Key == stateHeader })}
		propagation.TraceContext{}.Inject(ctx, &out)
		return out.headers, func(err error) {
			if err != nil {
				// The cause may quote the record.
				span.SetStatus(codes.Error, "the record has stopped its task")
			}
			span.End()
		}
	}
}

// maybeSampled spares most records the parsing. The last digit of a trace's flags is odd if it is sampled.
func maybeSampled(headers []serde.Header) bool {
	const lastFlag = 54
	return slices.ContainsFunc(headers, func(h serde.Header) bool {
		return h.Key == parentHeader && len(h.Value) > lastFlag && strings.IndexByte("13579bdf", h.Value[lastFlag]) >= 0
	})
}

// carrier implements propagation.TextMapCarrier. Of several headers with one name, the last counts.
type carrier struct{ headers []serde.Header }

func (c *carrier) Get(key string) string {
	for _, h := range slices.Backward(c.headers) {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}

func (c *carrier) Set(key, value string) {
	c.headers = append(c.headers, serde.Header{Key: key, Value: []byte(value)})
}

func (*carrier) Keys() []string { return []string{parentHeader, stateHeader} }
