package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kappa/kappa/sink"
)

var (
	sinkState   = gauge("sink_state", "1 for the state that the sink is in.", "state")
	sinkWritten = counter("sink_records_written_total", "Records that the instance has written to the target.")
	sinkSkipped = counter("sink_records_skipped_total", "Bad records that the instance has passed over.")
	sinkLag     = gauge("sink_lag_offsets", "Offsets left to write in a partition, as of the latest fetch.", "topic", "partition")
	sinkHeldUp  = gauge("sink_held_up_seconds", "How long a call has been retried, or 0.")

	sinkFamilies = []*family{sinkState, sinkWritten, sinkSkipped, sinkLag, sinkHeldUp}
)

// NewSinkCollector is [NewCollector] for a sink. Every series has the labels application and sink.
func NewSinkCollector(s *sink.Sink) prometheus.Collector {
	status := s.Status()
	return newCollector(sinkFamilies, prometheus.Labels{"application": status.Application, "sink": status.Name}, func() scrape {
		return scrapeSink(s.Status(), time.Now())
	})
}

func scrapeSink(status sink.Status, now time.Time) scrape {
	s := scrape{sinkWritten.of(): float64(status.Written), sinkSkipped.of(): float64(status.Skipped), sinkHeldUp.of(): 0}
	for _, state := range []sink.State{sink.Stopped, sink.Running, sink.Off} {
		s[sinkState.of(string(state))] = 0
	}
	s[sinkState.of(string(status.State))] = 1
	for _, p := range status.Partitions {
		if p.Lag >= 0 {
			s.add(sinkLag.of(p.Topic, strconv.Itoa(int(p.Partition))), p.Lag)
		}
	}
	if !status.Since.IsZero() {
		s[sinkHeldUp.of()] = now.Sub(status.Since).Seconds()
	}
	return s
}
