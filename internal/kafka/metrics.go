package kafka

import (
	"strings"

	"github.com/rcrowley/go-metrics"
)

// noMetrics is a registry that records nothing. A real meter would start a
// goroutine that lasts as long as the process.
type noMetrics struct{}

func (noMetrics) GetOrRegister(_ string, metric any) any {
	switch metric.(type) {
	case func() metrics.Meter:
		return metrics.NilMeter{}
	case func() metrics.Histogram:
		return metrics.NilHistogram{}
	default:
		return metrics.NilCounter{}
	}
}

func (noMetrics) Each(func(string, any))            {}
func (noMetrics) Get(string) any                    { return nil }
func (noMetrics) GetAll() map[string]map[string]any { return nil }
func (noMetrics) Register(string, any) error        { return nil }
func (noMetrics) RunHealthchecks()                  {}
func (noMetrics) Unregister(string)                 {}
func (noMetrics) UnregisterAll()                    {}

// muteFetchMeter must precede the first fetch from a topic. While measuring a
// fetch request, sarama ignores the configured registry and marks a meter in the
// global one, creating a real one unless the name is taken.
func muteFetchMeter(topic string) {
	name := "consumer-fetch-rate-for-topic-" + strings.ReplaceAll(topic, ".", "_")
	metrics.DefaultRegistry.GetOrRegister(name, metrics.NilMeter{})
}
