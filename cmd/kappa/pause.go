package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
)

func (c *cli) pauseCommand(resume bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause ID",
		Short: "Have an application stop reading its sources, or some of them",
		Long: `Have a running application stop reading, until resume. It goes on answering queries,
and stays paused through restarts. A paused source holds time back, so no window
closes for lack of its records. It shows its plan, and acts only with --execute.`,
		Example: `  kappa pause shop --execute
  kappa pause shop --source orders --execute`,
	}
	done := "has paused."
	if resume {
		done = "has resumed."
		cmd.Use, cmd.Short = "resume ID", "Have a paused application go on"
		cmd.Long = "Have an application read its paused sources again. It shows its plan, and acts\nonly with --execute."
		cmd.Example = strings.ReplaceAll(cmd.Example, "pause", "resume")
	}
	opts := admin.PauseOptions{Resume: resume}
	cmd.Flags().StringArrayVar(&opts.Sources, "source", nil, "only the source that reads this `TOPIC` (repeatable; default: all)")
	return change[*admin.PausePlan]{
		plan: func(ctx context.Context, client *admin.Client, id string) (*admin.PausePlan, error) {
			return client.PlanPause(ctx, id, opts)
		},
		print: c.printPause, carry: (*admin.Client).Pause, done: done,
	}.attach(c, cmd, nil)
}

func (c *cli) printPause(p *admin.PausePlan) {
	c.say("The plan for the sources of %s:", p.ID)
	c.say("Paused now: %s", cmp.Or(strings.Join(p.Before, ", "), "none"))
	c.say("Paused afterwards: %s", cmp.Or(strings.Join(p.After, ", "), "none"))
	c.printWarnings(p.Warnings)
}
