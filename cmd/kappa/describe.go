package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/cmd/kappa/internal/show"
)

func (c *cli) describeCommand() *cobra.Command {
	var graph string
	cmd := &cobra.Command{
		Use:   "describe ID",
		Short: "Show an application's members, progress, topics or graph",
		Long: `Show an application as Kafka has it: its members and their tasks, each input's
committed offset, lag and watermark, what holds time back, the instances' problems,
the tasks that stand still, how keys are placed, and its internal and output topics.
The application need not be running. Finding that an instance has died takes about
five seconds.`,
		Example: `  kappa describe shop
  kappa describe shop --graph mermaid
  kappa describe shop --json | jq .lag`,
		Args:              takes("ID"),
		ValidArgsFunction: complete(1, c.appIDs),
		RunE: c.does(func(ctx context.Context, args []string) error {
			return c.withAdmin(ctx, func(client *admin.Client) error {
				d, err := client.Describe(ctx, args[0])
				if err != nil {
					return err
				}
				if drawn, ok := map[string]string{"text": d.Graph, "mermaid": d.Mermaid}[graph]; ok {
					return emit(c, map[string]string{"id": d.ID, "graph": drawn}, func() { c.say("%s", strings.TrimSuffix(drawn, "\n")) })
				}
				return emit(c, d, func() { c.printDescription(d) })
			})
		}),
	}
	addChoice(cmd, &graph, "graph", "print only the topology, in this form", "text", "mermaid")
	return cmd
}

func (c *cli) printDescription(d *admin.Description) {
	c.say("%s is %s, with %s and a lag of %d.", d.ID, d.State, count(len(d.Members), "instance"), d.Lag)
	if u := d.Unfinished; u != nil {
		c.say("Its %s is unfinished. To finish it: %s", u.Operation, u.Command)
	}
	if b := d.Backfill; b != nil {
		c.say("It is filling %s from history: %d of %d offsets have been read.", strings.Join(slices.Concat(b.Stores, b.Outputs), ", "), b.Done, b.Total)
	}
	if len(d.Paused) > 0 {
		c.say("Paused: %s. To go on: kappa resume %s --execute", strings.Join(d.Paused, ", "), d.ID)
	}
	if d.Requests > 0 {
		c.say("It has %s to carry out.", count(d.Requests, "change")+" of state")
	}
	if d.SetAside != "" {
		c.say("Records that it sets aside are kept in %s. To see them: kappa dead-letters %s", d.SetAside, d.ID)
	}
	for _, h := range d.Holds {
		at := ""
		if !h.Watermark.IsZero() {
			at = " at " + show.Time(h.Watermark)
		}
		c.say("Time is held%s by %s/%d: %s.", at, h.Topic, h.Partition, h.Reason)
	}
	for _, m := range d.Members {
		for _, p := range m.Problems {
			c.say("Instance %s has had a problem since %s: %s.", m.Instance, show.Time(p.Since), p.Detail)
		}
	}
	for _, s := range d.Stalls {
		c.say("Standing still: %s, as %s.", strings.Join(s.Tasks, ","), s.Reason)
	}
	section(c, "INSTANCE HOST ADDRESS WORKERS TASKS STANDBYS NOTES", d.Members, func(m admin.Member) []any {
		return []any{m.Instance, m.Host, m.Address, m.Workers, strings.Join(m.Tasks, ","), strings.Join(m.Standbys, ","), notes(map[string]bool{"leaving": m.Leaving})}
	})
	section(c, "STATE TASKS HASH FORWARDED SKEW BUSIEST", d.Placements, func(p admin.Placement) []any {
		row := []any{p.Sub, p.Tasks, strings.Join(p.Hashes, ","), "", "", ""}
		if p.Read > 0 {
			row[3] = fmt.Sprintf("%.1f%%", 100*float64(p.Forwarded)/float64(p.Read))
		}
		if p.Skew > 0 {
			row[4], row[5] = fmt.Sprintf("%.2f", p.Skew), p.Busiest
		}
		return row
	})
	section(c, "INPUT PARTITION COMMITTED END LAG WATERMARK NOTES", d.Inputs, func(in admin.Input) []any {
		return []any{
			in.Topic, in.Partition, offset(in.Committed), in.End, in.Lag, watermark(in.Watermark),
			notes(map[string]bool{"repartition": in.Repartition && !in.Forward, "forward": in.Forward, "idle": in.Idle, "time has ended": in.Closed}),
		}
	})
	section(c, "INTERNAL KIND NAME PARTITIONS NOTES", d.Internal, func(t admin.InternalTopic) []any {
		return []any{t.Topic, t.Kind, t.Name, t.Partitions, notes(map[string]bool{"retired": t.Retired})}
	})
	section(c, "OUTPUT NOTES", d.Outputs, func(o admin.Output) []any {
		return []any{o.Topic, notes(map[string]bool{"table": o.Table, "dead letters": o.DeadLetters, "owned": o.Owned})}
	})
}

func watermark(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return show.Time(t)
}
