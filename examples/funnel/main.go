// Funnel follows each visit through its page views, and counts how many reach each step of a sale,
// on an embedded broker. Read topology.go first: the rest makes the input and prints
// the result.
package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/kappa/kappa/examples/internal/demo"
	"github.com/kappa/kappa/serde"
)

func main() { demo.Main("funnel", run) }

func run(ctx context.Context, stdout, stderr io.Writer) error {
	input := shopViews()
	script := demo.Script{Topology: funnel(), Inputs: []demo.Feed{demo.NewFeed(views, input)}, Outputs: []string{reached.Name()}}
	return script.Play(ctx, stderr, func(c *demo.Cluster) error {
		totals, err := demo.ReadTable(ctx, c, reached.Name(), serde.String(), serde.Int64())
		if err != nil {
			return err
		}
		fmt.Fprintf(stdout, "%d page views arrived out of order. Put back in order, their visits got this far:\n", len(input))
		for _, step := range steps {
			percent := 100 * totals[step] / max(1, totals[steps[0]])
			fmt.Fprintf(stdout, "%-8s %4d %3d%% %s\n", step, totals[step], percent, strings.Repeat("#", int(percent/5)))
		}
		return nil
	})
}
