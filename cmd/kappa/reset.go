package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
)

func (c *cli) resetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset ID --to WHERE",
		Short: "Discard a stopped application's state, and move it in its input",
		Long: `Discard a stopped application's state, and set where it will read from. It shows
its plan, and acts only with --execute. Instances drop their local state by
themselves when they next start. If it is interrupted, the application refuses to
run until the command has been repeated.

In an output that is a table, a key that the next run does not write would keep its
old value. So if such an output has records, give --delete-keys or --keep-keys.

WHERE is one of:
  earliest, latest
  current      where it is, so that only the state is discarded
  a time       2026-01-31T08:00:00Z, or 2026-01-31 for that day's start in UTC
  a duration   36h, for that long ago
  offsets      clicks:0=120,clicks:1=98; other partitions stay where they are`,
		Example: `  kappa reset shop --to earliest
  kappa reset shop --to earliest --delete-keys --execute
  kappa reset shop --to 36h --keep-keys --execute`,
	}
	var opts admin.ResetOptions
	to := cmd.Flags().String("to", "", "`WHERE` to read from (required)")
	cmd.Flags().BoolVar(&opts.DeleteKeys, "delete-keys", false, "delete every key in the outputs that are tables")
	cmd.Flags().BoolVar(&opts.KeepKeys, "keep-keys", false, "leave those keys with their old values until they are written again")
	cmd.Flags().BoolVar(&opts.KeepTopics, "keep-topics", false, "make the internal topics again, for an application that may not create them")
	completeFlag(cmd, "to", "earliest", "latest", "current")
	return change[*admin.ResetPlan]{
		plan: func(ctx context.Context, client *admin.Client, id string) (*admin.ResetPlan, error) {
			return client.PlanReset(ctx, id, opts)
		},
		print: c.printReset,
		carry: (*admin.Client).Reset,
		done:  "has been reset, and can be started.",
	}.attach(c, cmd, func([]string) (err error) {
		if *to == "" {
			return usagef("--to is missing; give earliest, latest, current, a time, a duration or offsets")
		}
		if opts.DeleteKeys && opts.KeepKeys {
			return usagef("--delete-keys and --keep-keys contradict each other; give one")
		}
		if opts.To, err = admin.ParseStart(*to, time.Now()); err != nil {
			return usagef("--to: %w", err)
		}
		return nil
	})
}

func (c *cli) printReset(p *admin.ResetPlan) {
	c.say("The plan for a reset of %s to %s%s:", p.ID, p.To, resuming(p.Resumes))
	c.printMoves(p.Moves)
	if p.KeepTopics {
		c.printTopics(p.Topics, "delete, and create empty")
	} else {
		c.printTopics(p.Topics, "delete")
	}
	c.printOutputs(p.Outputs)
	c.printWarnings(p.Warnings)
}
