// Fraud raises alerts for large card payments that were not confirmed in time, on an
// embedded broker. Read topology.go first: the rest makes the input and prints the result.
package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kappa/kappa/examples/internal/demo"
	"github.com/kappa/kappa/serde"
)

func main() { demo.Main("fraud", run) }

func run(ctx context.Context, stdout, stderr io.Writer) error {
	script := demo.Script{Topology: detectFraud(), Inputs: lunchHour(), Outputs: []string{alerts.Name()}}
	return script.Play(ctx, stderr, func(c *demo.Cluster) error {
		var lines []string
		err := c.Read(ctx, alerts.Name(), func(card, value []byte) error {
			cents, err := serde.Int64().Decode(&serde.Context{Topic: alerts.Name()}, value)
			lines = append(lines, fmt.Sprintf("%s %4d.%02d at risk\n", card, cents/100, cents%100))
			return err
		})
		if err != nil {
			return err
		}
		slices.Sort(lines)
		fmt.Fprint(stdout, "Cases of large payments that nobody confirmed in time:\n", strings.Join(lines, ""))
		return nil
	})
}
