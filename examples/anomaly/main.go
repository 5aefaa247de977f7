// Anomaly keeps a five-minute moving average of latency and alerts when it rises, on
// an embedded broker. Read topology.go first, and then detect.go.
package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kappa/kappa/examples/internal/demo"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/window"
)

func main() { demo.Main("anomaly", run) }

func run(ctx context.Context, stdout, stderr io.Writer) error {
	input := morningRequests()
	script := demo.Script{
		Topology: watchLatency(), Inputs: []demo.Feed{demo.NewFeed(latencies, input)}, Outputs: []string{averages.Name(), alerts.Name()},
	}
	return script.Play(ctx, stderr, func(c *demo.Cluster) error {
		means, err := demo.ReadTable(ctx, c, averages.Name(), averageKeys, serde.Float64())
		if err != nil {
			return err
		}
		raised, err := demo.ReadValues(ctx, c, alerts.Name(), serde.JSON[alert]())
		if err == nil {
			printTimeline(stdout, means, raised)
		}
		return err
	})
}

// printTimeline prints every fourth average, and those that came with an alert.
func printTimeline(w io.Writer, means map[window.Key[string]]float64, raised []alert) {
	fmt.Fprintln(w, "Checkout is slow from 09:10 to 09:15. One search at 09:05 takes 3 s, which is no anomaly.")
	fmt.Fprintln(w, "5 min to  checkout   search")
	for i := 1; i <= 60; i++ {
		end := morning.Add(time.Duration(i) * 30 * time.Second)
		var notes strings.Builder
		for _, a := range raised {
			switch {
			case !a.At.Equal(end):
			case a.Slow:
				fmt.Fprintf(&notes, "  ALERT: %s is usually %.0f ms", a.Service, a.Usual)
			default:
				fmt.Fprintf(&notes, "  %s has recovered", a.Service)
			}
		}
		mean := func(service string) float64 {
			return means[window.Key[string]{Key: service, Start: end.Add(-5 * time.Minute), End: end}]
		}
		if i%4 == 0 || notes.Len() > 0 {
			fmt.Fprintf(w, "%s  %5.0f ms %5.0f ms%s\n", end.Format(time.TimeOnly), mean("checkout"), mean("search"), &notes)
		}
	}
}
