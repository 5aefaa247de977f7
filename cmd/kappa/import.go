package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
)

func (c *cli) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import ID --group GROUP --store NAME=TOPIC",
		Short: "Begin a new application from the state of a Kafka Streams or goka one",
		Long: `Give a new application the key-value stores and the offsets of a stopped Kafka
Streams or goka application, so that it goes on where that one ended. The old
application is left as it is. It shows its plan, and acts only with --execute.`,
		Example: `  kappa import shop --group old-shop --store totals=old-shop-totals-changelog
  kappa import shop --group old-shop --store totals=old-shop-table --execute`,
	}
	opts := admin.ImportOptions{Stores: map[string]string{}}
	cmd.Flags().StringVar(&opts.Group, "group", "", "the old consumer `GROUP`: Kafka Streams' application.id, or goka's group (required)")
	stores := cmd.Flags().StringArray("store", nil, "fill the new store from a changelog or goka table, as `NAME=TOPIC` (required, repeatable)")
	return change[*admin.ImportPlan]{
		plan: func(ctx context.Context, client *admin.Client, id string) (*admin.ImportPlan, error) {
			return client.PlanImport(ctx, id, opts)
		},
		print: c.printImport,
		carry: (*admin.Client).Import,
		done:  "has been imported, and can be started.",
	}.attach(c, cmd, func([]string) error {
		if opts.Group == "" || len(*stores) == 0 {
			return usagef("--group or --store is missing; give the old application's consumer group, and at least one store")
		}
		for _, store := range *stores {
			name, topic, _ := strings.Cut(store, "=")
			if name == "" || topic == "" || opts.Stores[name] != "" {
				return usagef("--store %q: give NAME=TOPIC, once for each store", store)
			}
			opts.Stores[name] = topic
		}
		return nil
	})
}

func (c *cli) printImport(p *admin.ImportPlan) {
	c.say("The plan for an import from the group %s into %s%s:", p.Group, p.ID, resuming(p.Resumes))
	section(c, "STORE FROM TO PARTITIONS RECORDS", p.Stores, func(s admin.Copy) []any {
		return []any{s.Store, s.From, s.To, s.Partitions, s.Records}
	})
	c.printMoves(p.Moves)
	c.printWarnings(p.Warnings)
}
