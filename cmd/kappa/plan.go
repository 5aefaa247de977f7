package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
)

// change is a command that shows a plan of type P, and carries it out only when told to.
type change[P any] struct {
	plan  func(ctx context.Context, client *admin.Client, id string) (P, error)
	print func(P)
	carry func(*admin.Client, context.Context, P, func(admin.Progress)) error
	// done completes a sentence that begins with the ID.
	done string
	// outcome, if set, is filled in by carry.
	outcome *outcome
}

// outcome is what a running application has made of a change.
type outcome struct {
	// Pending says that it has stopped, and will make the change at its next start.
	Pending bool `json:"pending,omitempty"`
	// Left has the stores that still have an erased key.
	Left []string `json:"left,omitempty"`
}

// awaited adapts a method that says whether the change has been made.
func awaited[P any](o *outcome, carry func(*admin.Client, context.Context, P, func(admin.Progress)) (bool, error)) func(*admin.Client, context.Context, P, func(admin.Progress)) error {
	return func(client *admin.Client, ctx context.Context, plan P, progress func(admin.Progress)) error {
		done, err := carry(client, ctx, plan, progress)
		o.Pending = !done
		return err
	}
}

// attach makes the change cmd's action. check is for cmd's own flags and for its arguments after the ID, and may be nil.
func (ch change[P]) attach(c *cli, cmd *cobra.Command, check func(args []string) error) *cobra.Command {
	execute := cmd.Flags().Bool("execute", false, "carry out the plan, and not only show it")
	if cmd.ValidArgsFunction = complete(1, c.appIDs); cmd.Args == nil {
		cmd.Args = takes("ID")
	}
	cmd.RunE = c.does(func(ctx context.Context, args []string) error {
		if check != nil {
			if err := check(args[1:]); err != nil {
				return err
			}
		}
		return c.withAdmin(ctx, func(client *admin.Client) error { return ch.run(ctx, c, client, args[0], *execute) })
	})
	return cmd
}

func (ch change[P]) run(ctx context.Context, c *cli, client *admin.Client, id string, execute bool) error {
	plan, err := ch.plan(ctx, client, id)
	if err != nil {
		return err
	}
	if !c.json {
		ch.print(plan)
		c.say("")
	}
	if err := c.flush(); err != nil {
		return err
	}
	if execute {
		if err := ch.carry(client, ctx, plan, c.meter.narrate); err != nil {
			if ctx.Err() != nil {
				err = fmt.Errorf("%w; repeat the command to finish", err)
			}
			return err
		}
	}
	result := struct {
		Plan     P    `json:"plan"`
		Executed bool `json:"executed"`
		outcome
	}{plan, execute, *cmp.Or(ch.outcome, &outcome{})}
	return emit(c, result, func() {
		switch {
		case !execute:
			c.say("Nothing has been changed. Add --execute to do this.")
		case result.Pending:
			c.say("%s has stopped, and will make the change when it next starts.", id)
		default:
			c.say("%s %s", id, ch.done)
		}
		if len(result.Left) > 0 {
			c.say("warning: the key still has rows, or has new ones, in %s", strings.Join(result.Left, ", "))
		}
	})
}

func (c *cli) printMoves(moves []admin.Move) {
	section(c, "INPUT PARTITION FROM TO START END", moves, func(m admin.Move) []any {
		return []any{m.Topic, m.Partition, offset(m.From), m.To, m.Start, m.End}
	})
}

func (c *cli) printTopics(topics []string, fate string) {
	section(c, "INTERNAL ACTION", topics, func(topic string) []any { return []any{topic, fate} })
}

func (c *cli) printOutputs(outputs []admin.OutputFate) {
	section(c, "OUTPUT ACTION NOTE", outputs, func(o admin.OutputFate) []any { return []any{o.Topic, o.Action, o.Note} })
}

func (c *cli) printWarnings(warnings []string) {
	for i, warning := range warnings {
		if i == 0 {
			c.say("")
		}
		c.say("warning: %s", warning)
	}
}

func resuming(resumes bool) string {
	if resumes {
		return ", which finishes an interrupted one"
	}
	return ""
}
