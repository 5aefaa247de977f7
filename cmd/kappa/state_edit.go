package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
)

// editPlan is an [admin.EditPlan] as it is printed.
type editPlan struct {
	ID       string   `json:"id"`
	Store    string   `json:"store"`
	Resumes  bool     `json:"resumes"`
	Before   []row    `json:"before"`
	After    []row    `json:"after"`
	Warnings []string `json:"warnings"`

	plan *admin.EditPlan
}

const editHelp = `

The application's own task makes the change, in a transaction. A table or an open
window passes it on, so the steps behind it and the outputs follow. A stopped
application makes it at its next start. It shows its plan, and acts only with --execute.`

func (c *cli) editCommand(put bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete ID STORE KEY",
		Short: "Delete a key's rows from one store",
		Long:  "Delete all that one store has for a key, or with --at one window or timer." + editHelp,
		Example: `  kappa state delete shop totals customer-17 --execute
  kappa state delete shop hourly customer-17 --at 2026-01-31T08:00:00Z`,
		Args: takes("ID", "STORE", "KEY"),
	}
	var opts admin.EditOptions
	var o outcome
	if put {
		opts.Value = &admin.Text{}
		cmd.Use, cmd.Short, cmd.Args = "put ID STORE KEY VALUE", "Give a key another value", takes("ID", "STORE", "KEY", "VALUE")
		cmd.Long = "Give a key another value in one store, or with --at in one of its windows." + editHelp
		cmd.Example = `  kappa state put shop totals customer-17 1250 --execute
  kappa state put shop carts customer-17 '{"items":[]}'
  kappa state put shop balances --execute -- customer-17 -40`
		addTextFormat(cmd, opts.Value, "value")
	}
	addTextFormat(cmd, &opts.Key, "key")
	cmd.Flags().TimeVar(&opts.At, "at", time.Time{}, []string{time.RFC3339Nano}, "the `TIME` at which the window starts or the timer is due, as get shows it")
	return change[*editPlan]{
		plan: func(ctx context.Context, client *admin.Client, id string) (*editPlan, error) {
			p, err := client.PlanEdit(ctx, id, opts)
			if err != nil {
				return nil, err
			}
			shown := &editPlan{p.ID, p.Store, p.Resumes, linesOf(p.Before), []row{}, p.Warnings, p}
			if p.After != nil {
				shown.After = append(shown.After, lineOf(*p.After))
			}
			return shown, nil
		},
		carry: awaited(&o, func(client *admin.Client, ctx context.Context, p *editPlan, progress func(admin.Progress)) (bool, error) {
			return client.Edit(ctx, p.plan, progress)
		}),
		print: c.printEdit, outcome: &o, done: "has made the change.",
	}.attach(c, cmd, func(args []string) error {
		if opts.Store, opts.Key.Text = args[0], args[1]; put {
			opts.Value.Text = args[2]
		}
		return nil
	})
}

func (c *cli) printEdit(p *editPlan) {
	c.say("The plan for store %s of %s%s:", p.Store, p.ID, resuming(p.Resumes))
	for i, lines := range [][]row{p.Before, p.After} {
		c.say("")
		if when := []string{"Now", "Afterwards"}[i]; len(lines) == 0 {
			c.say("%s: nothing.", when)
		} else {
			c.say("%s:", when)
			table(c, rowsHeading, lines, row.cells)
		}
	}
	c.printWarnings(p.Warnings)
}

func (c *cli) cancelCommand() *cobra.Command {
	return change[*admin.CancelPlan]{
		plan: func(ctx context.Context, client *admin.Client, id string) (*admin.CancelPlan, error) {
			return client.PlanCancel(ctx, id)
		},
		print: func(p *admin.CancelPlan) {
			c.say("The plan for %s: take back %s that it has yet to carry out.", p.ID, count(p.Requests, "request"))
		},
		carry: (*admin.Client).Cancel, done: "has no more changes of state to make.",
	}.attach(c, &cobra.Command{
		Use:   "cancel ID",
		Short: "Take back the changes that have yet to be made",
		Long: `Take back the puts, deletes, erases and redrives that an application has yet to
carry out, such as one at which it stops. It shows its plan, and acts only with --execute.`,
		Example: `  kappa state cancel shop --execute`,
	}, nil)
}
