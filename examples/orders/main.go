// Orders keeps a table of the orders to ship, each with its customer's address, from the
// changes to two database tables, on an embedded broker. Read topology.go first: the rest
// makes the input and prints the result.
package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/kappa/kappa/examples/internal/demo"
	"github.com/kappa/kappa/serde"
)

func main() { demo.Main("orders", run) }

func run(ctx context.Context, stdout, stderr io.Writer) error {
	script := demo.Script{Topology: enrich(), Inputs: changes(), Outputs: []string{toShip.Name()}}
	return script.Play(ctx, stderr, func(c *demo.Cluster) error {
		parcels, err := demo.ReadTable(ctx, c, toShip.Name(), serde.String(), serde.JSON[parcel]())
		if err != nil {
			return err
		}
		fmt.Fprintln(stdout, "After a morning of updates and deletes, these orders are waiting to ship:")
		for _, id := range slices.Sorted(maps.Keys(parcels)) {
			p := parcels[id]
			fmt.Fprintf(stdout, "%s %3d.%02d to %s, %s\n", id, p.Cents/100, p.Cents%100, p.To.Name, p.To.City)
		}
		return nil
	})
}
