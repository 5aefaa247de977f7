package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/internal/graph/flow"
)

func (c *cli) rescaleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rescale ID --tasks N",
		Short: "Move a stopped application's state to more or fewer tasks",
		Long: `Move a stopped application's state to another number of tasks, so that more
instances can share its work. Open windows, timers and the records that are on
their way move too. It shows its plan, and acts only with --execute. If it is
interrupted, the application refuses to run until the command has been repeated.

A processor may store rows under keys of its own. Unless a store's changelog shows
that its keys are those of its records, say what is to become of it with --by-key
or --drop.`,
		Example: `  kappa rescale shop --tasks 16
  kappa rescale shop --tasks 16 --by-key carts --execute`,
	}
	var opts admin.RescaleOptions
	flags := cmd.Flags()
	flags.Int32Var(&opts.Tasks, "tasks", 0, "the `NUMBER` of tasks for each part of the topology (required)")
	flags.StringVar(&opts.Hash, "hash", "", "the `HASH` that is to place keys: "+flow.HashNames()+" (default: the present one)")
	flags.StringArrayVar(&opts.ByKey, "by-key", nil, "send each row of a processor's `STORE` to the task of its key (repeatable)")
	flags.StringArrayVar(&opts.Drop, "drop", nil, "have a processor's `STORE` start empty (repeatable)")
	flags.BoolVar(&opts.KeepNewest, "keep-newest", false, "where a key has rows in several tasks, keep the latest")
	return change[*admin.RescalePlan]{
		plan: func(ctx context.Context, client *admin.Client, id string) (*admin.RescalePlan, error) {
			return client.PlanRescale(ctx, id, opts)
		},
		print: c.printRescale,
		carry: (*admin.Client).Rescale,
		done:  "has been rescaled, and can be started.",
	}.attach(c, cmd, func([]string) error {
		if opts.Tasks < 1 {
			return usagef("--tasks is missing or not positive; give the number of tasks")
		}
		if _, known := flow.HashNamed(opts.Hash); !known && opts.Hash != "" {
			return usagef("--hash is %q; give %s", opts.Hash, flow.HashNames())
		}
		return nil
	})
}

func (c *cli) printRescale(p *admin.RescalePlan) {
	c.say("The plan for a rescale of %s to %s%s:", p.ID, count(int(p.Tasks), "task"), resuming(p.Resumes))
	if len(p.Topics) == 0 {
		c.say("No state has to move.")
	}
	section(c, "INTERNAL KIND FROM TO HASH RECORDS NOTES", p.Topics, func(r admin.Resize) []any {
		return []any{r.Topic, r.Kind, r.From, r.Partitions, r.Hash, r.Records, notes(map[string]bool{"dropped": r.Dropped})}
	})
	c.printWarnings(p.Warnings)
}
