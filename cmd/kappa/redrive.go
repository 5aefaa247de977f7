package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
)

// addRedrive has cmd put letters back in under --redrive, and otherwise call list.
func (c *cli) addRedrive(cmd *cobra.Command, list func(*cobra.Command, []string) error) {
	var opts admin.RedriveOptions
	var o outcome
	redrive := cmd.Flags().Bool("redrive", false, "put the letters back in that have not been before")
	cmd.Flags().BoolVar(&opts.Skipped, "skipped", false, "with --redrive, take the records that skip has passed over, and no others")
	complete := cmd.ValidArgsFunction
	put := change[*admin.RedrivePlan]{
		plan: func(ctx context.Context, client *admin.Client, id string) (*admin.RedrivePlan, error) {
			return client.PlanRedrive(ctx, id, opts)
		},
		print: c.printRedrive, carry: awaited(&o, (*admin.Client).Redrive), outcome: &o,
		done: "has handled the letters.",
	}.attach(c, cmd, nil).RunE
	cmd.ValidArgsFunction = complete
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		changed := cmd.Flags().Changed
		switch {
		case *redrive && (changed("max") || changed("new") || changed("follow")):
			return usagef("--redrive takes all letters that have not been put back; leave out --max, --new and --follow")
		case *redrive:
			return put(cmd, args)
		case changed("execute") || changed("skipped"):
			return usagef("--execute and --skipped go with --redrive")
		}
		return list(cmd, args)
	}
}

func (c *cli) printRedrive(p *admin.RedrivePlan) {
	fate := func(v admin.Verdict) string {
		switch {
		case v.Stays != "" && v.LateAt != "":
			return fmt.Sprintf("stays: it is late at %s, and %s", v.LateAt, v.Stays)
		case v.Stays != "":
			return "stays: " + v.Stays
		case v.LateAt != "":
			return "goes back in, and will be late at " + v.LateAt
		}
		return "goes back in"
	}
	if c.say("The plan for the letters of %s:", p.ID); len(p.Groups) == 0 {
		c.say("There are none that have not been put back.")
	}
	section(c, "NODE LETTERS FATE", p.Groups, func(g admin.LetterGroup) []any { return []any{g.Node, g.Letters, fate(g.Verdict)} })
	section(c, "RECORD NODE FATE", p.Letters, func(l admin.LetterFate) []any {
		return []any{fmt.Sprintf("%s/%d@%d", l.Topic, l.Partition, l.Offset), l.Node, fate(l.Verdict)}
	})
	c.printWarnings(p.Warnings)
}
