package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kappa/kappa/source"
)

var (
	sourceRunning    = gauge("source_running", "1 while the source runs.")
	sourceWritten    = counter("source_records_written_total", "Records that the instance has committed to the topic.")
	sourceSkipped    = counter("source_records_skipped_total", "Bad records that the instance has passed over.")
	sourceUnfinished = gauge("source_unfinished_splits", "The instance's splits that have not ended.")
	sourceBehind     = gauge("source_behind_seconds", "The age of the last record that was read from a split, or 0 if it has no more.", "split")
	sourceHeldUp     = gauge("source_held_up_seconds", "How long a call has been retried, or 0.")

	sourceFamilies = []*family{sourceRunning, sourceWritten, sourceSkipped, sourceUnfinished, sourceBehind, sourceHeldUp}
)

// NewSourceCollector is [NewCollector] for a source. Every series has the labels application and source.
func NewSourceCollector(s *source.Source) prometheus.Collector {
	status := s.Status()
	return newCollector(sourceFamilies, prometheus.Labels{"application": status.Application, "source": status.Name}, func() scrape {
		return scrapeSource(s.Status(), time.Now())
	})
}

func scrapeSource(status source.Status, now time.Time) scrape {
	s := scrape{
		sourceRunning.of(): 0, sourceWritten.of(): float64(status.Written), sourceSkipped.of(): float64(status.Skipped),
		sourceUnfinished.of(): float64(status.Unfinished), sourceHeldUp.of(): 0,
	}
	if status.State == source.Running {
		s[sourceRunning.of()] = 1
	}
	for _, split := range status.Splits {
		if split.CaughtUp {
			s[sourceBehind.of(split.Name)] = 0
		} else if !split.Time.IsZero() {
			s[sourceBehind.of(split.Name)] = now.Sub(split.Time).Seconds()
		}
	}
	if !status.Since.IsZero() {
		s[sourceHeldUp.of()] = now.Sub(status.Since).Seconds()
	}
	return s
}
