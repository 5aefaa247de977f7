package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
)

func (c *cli) waitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "wait ID",
		Short: "Wait until an application has caught up",
		Long: `Wait until an application has caught up with its input, and committed the results.
That includes a backfill, and leaves out a source that is paused.
If --timeout passes first, the exit code is 6. With --timeout, an application that
has yet to start for the first time is waited for too.`,
		Example:           `  kappa wait shop-v2 --timeout 2h && kappa diff totals totals-v2`,
		Args:              takes("ID"),
		ValidArgsFunction: complete(1, c.appIDs),
		RunE: c.does(func(ctx context.Context, args []string) error {
			return c.withAdmin(ctx, func(client *admin.Client) error {
				if err := c.await(ctx, client, args[0]); err != nil {
					return err
				}
				result := struct {
					ID       string `json:"id"`
					CaughtUp bool   `json:"caughtUp"`
				}{args[0], true}
				return emit(c, result, func() { c.say("%s has caught up", result.ID) })
			})
		}),
	}
}

// startPoll is how often to look for an application that has never run.
const startPoll = 200 * time.Millisecond

func (c *cli) await(ctx context.Context, client *admin.Client, id string) error {
	d, err := client.Describe(ctx, id)
	// Without a limit, a mistyped name would be waited for for ever.
	for missing := err; errors.Is(err, admin.ErrNotFound) && c.timeout > 0; {
		select {
		case <-time.After(startPoll):
			d, err = client.Describe(ctx, id)
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return missing
		}
	}
	if err == nil && d.State == admin.Stopped && d.Lag > 0 {
		c.note("%s is not running, and has a lag of %d; waiting", id, d.Lag)
	}
	return client.Wait(ctx, id, c.meter.show)
}
