package main

import (
	"context"
	"regexp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/cmd/kappa/internal/show"
	"github.com/kappa/kappa/processor"
)

// shownValue is how many characters of a record's value a plan prints.
const shownValue = 200

var positionForm = regexp.MustCompile(`^(.+)[:/]([0-9]+)@([0-9]+)$`)

func (c *cli) skipCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "skip ID TOPIC:PARTITION@OFFSET",
		Short: "Pass over one record, and keep all state",
		Long: `Have an application set one record aside unread, and go on with all its state. The
error at which it has stopped names the record. If another tool has moved its offsets
since, they are put back. It shows its plan, and acts only with --execute.`,
		Example: `  kappa skip shop orders:2@1041 --execute
  kappa dead-letters shop --redrive --skipped --execute   # once the code is fixed`,
		Args: takes("ID", "TOPIC:PARTITION@OFFSET"),
	}
	var at processor.Position
	return change[*admin.SkipPlan]{
		plan: func(ctx context.Context, client *admin.Client, id string) (*admin.SkipPlan, error) {
			return client.PlanSkip(ctx, id, at)
		},
		print: c.printSkip, carry: (*admin.Client).Skip, done: "will pass over the record, and can be started.",
	}.attach(c, cmd, func(args []string) error {
		parts := append(positionForm.FindStringSubmatch(args[0]), "", "", "", "")
		partition, partitionErr := strconv.ParseInt(parts[2], 10, 32)
		offset, offsetErr := strconv.ParseInt(parts[3], 10, 64)
		if partitionErr != nil || offsetErr != nil {
			return usagef("%q is not of the form TOPIC:PARTITION@OFFSET, such as orders:2@1041", args[0])
		}
		at = processor.Position{Topic: parts[1], Partition: int32(partition), Offset: offset}
		return nil
	})
}

func (c *cli) printSkip(p *admin.SkipPlan) {
	text := show.Formats["string"]
	c.say("The plan for %s: keep %s:%d@%d in %s, and pass over it.", p.ID, p.Topic, p.Partition, p.Offset, p.SetAside)
	c.say("Key: %.*s", shownValue, text.Show(p.Key).Text)
	c.say("Value: %.*s", shownValue, text.Show(p.Value).Text)
	section(c, "INPUT PARTITION FROM TO", p.Moves, func(m admin.Move) []any { return []any{m.Topic, m.Partition, m.From, m.To} })
	c.printWarnings(p.Warnings)
}
