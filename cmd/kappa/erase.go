package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
)

func (c *cli) eraseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "erase ID KEY",
		Short: "Take a key out of a running application's stores, disks and snapshots",
		Long: `Take a key out of every store, window and timer of a running application, and then
off its instances' disks, their standbys and their snapshots. Output tables get
tombstones. It shows its plan, and acts only with --execute.

The plan also lists what an erase cannot do: the stores in whose values the key may
be, and the topics from which only Kafka's compaction or retention removes records.
If two stores use the same key for different things, name one with --store.`,
		Example: `  kappa erase shop customer-17
  kappa erase shop 17 --store carts --store totals --execute`,
		Args: takes("ID", "KEY"),
	}
	var opts admin.EraseOptions
	var o outcome
	cmd.Flags().StringArrayVar(&opts.Stores, "store", nil, "only the store of this `NAME` (repeatable; default: all)")
	addTextFormat(cmd, &opts.Key, "key")
	return change[*admin.ErasePlan]{
		plan: func(ctx context.Context, client *admin.Client, id string) (*admin.ErasePlan, error) {
			return client.PlanErase(ctx, id, opts, c.meter.show)
		},
		carry: func(client *admin.Client, ctx context.Context, plan *admin.ErasePlan, progress func(admin.Progress)) (err error) {
			o.Left, err = client.Erase(ctx, plan, progress)
			return err
		},
		print: c.printErase, outcome: &o, done: "has erased the key.",
	}.attach(c, cmd, func(args []string) error {
		opts.Key.Text = args[0]
		return nil
	})
}

func (c *cli) printErase(p *admin.ErasePlan) {
	c.say("The plan for an erase in %s%s:", p.ID, resuming(p.Resumes))
	section(c, "STORE ROWS ACTION IN-OTHER-ROWS NOTE", p.Stores, func(f admin.EraseFate) []any {
		row := []any{f.Store, f.Rows, "keep", "", f.Note}
		if f.Erased {
			row[2] = "erase"
		}
		if f.Mentions > 0 {
			row[3] = "seen in " + count(f.Mentions, "row")
		} else if f.MayHold {
			row[3] = "possible, not seen"
		}
		return row
	})
	section(c, "TOPIC ROLE RECORDS-STAY-UNTIL", p.Topics, func(r admin.Remnant) []any { return []any{r.Topic, r.Role, r.Until} })
	c.printWarnings(p.Warnings)
}
