// Trending ranks the hashtags of each quarter of an hour, on an embedded broker.
// Read topology.go first: the rest makes the input and prints the result.
package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/kappa/kappa/examples/internal/demo"
	"github.com/kappa/kappa/window"
)

func main() { demo.Main("trending", run) }

func run(ctx context.Context, stdout, stderr io.Writer) error {
	input := eveningPosts()
	script := demo.Script{Topology: trending(), Inputs: []demo.Feed{demo.NewFeed(posts, input)}, Outputs: []string{rankings.Name()}}
	return script.Play(ctx, stderr, func(c *demo.Cluster) error {
		top, err := demo.ReadTable(ctx, c, rankings.Name(), rankingKeys, rankingValues)
		if err != nil {
			return err
		}
		fmt.Fprintf(stdout, "The top hashtags in %d posts, on the evening of a storm:\n", len(input))
		byStart := func(a, b window.Key[struct{}]) int { return a.Start.Compare(b.Start) }
		for _, w := range slices.SortedFunc(maps.Keys(top), byStart) {
			fmt.Fprintf(stdout, "%s-%s", w.Start.Format("15:04"), w.End.Format("15:04"))
			for i, tag := range top[w] {
				fmt.Fprintf(stdout, "   %d. %-9s %3d", i+1, tag.Key, tag.Value)
			}
			fmt.Fprintln(stdout)
		}
		return nil
	})
}
