package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/cmd/kappa/internal/show"
	"github.com/kappa/kappa/internal/wire"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// letterReader prints a dead-letter topic.
type letterReader struct {
	consumer
	causeless int64
}

func (c *cli) deadLettersCommand() *cobra.Command {
	k := &letterReader{consumer: consumer{cli: c}}
	k.printOne = k.printLetter
	cmd := &cobra.Command{
		Use:   "dead-letters TOPIC",
		Short: "Print a dead-letter topic's records with their causes",
		Long: `Print a dead-letter topic's committed records, as consume does. Each is a line
with five fields, separated by tabs: where the record entered the topology, as
TOPIC/PARTITION@OFFSET; the node that failed; the error's first line; the key; the
value. --json adds the whole error, the times, the letter's own position and the record's headers.

` + formatsHelp,
		Example: `  kappa dead-letters clicks-dead --max 10
  kappa dead-letters clicks-dead --new --value-format hex
  kappa dead-letters clicks-dead --json | jq -r .cause.node | sort | uniq -c`,
		Args:              takes("TOPIC"),
		ValidArgsFunction: complete(1, c.topicNames),
		RunE:              c.does(k.read),
	}
	k.addFlags(cmd)
	return cmd
}

func (k *letterReader) read(ctx context.Context, args []string) error {
	err := k.consume(ctx, args)
	if err == nil && k.causeless > 0 {
		k.note("records without a cause: %d; check that %s is the topic that DeadLetterTo names", k.causeless, args[0])
	}
	return err
}

// letter is a line of dead-letters --json.
type letter struct {
	record
	Cause *cause `json:"cause,omitempty"`
}

type cause struct {
	Node      string `json:"node"`
	Error     string `json:"error"`
	Topic     string `json:"topic"`
	Partition int64  `json:"partition"`
	Offset    int64  `json:"offset"`
	Time      string `json:"time,omitempty"`
}

func (k *letterReader) printLetter(p wire.Partition, r wire.Record) error {
	var line letter
	if line.Cause, r.Headers = cutCause(r.Headers); line.Cause == nil {
		k.causeless++
	}
	line.record = k.record(p, r)
	return emit(k.cli, line, func() {
		origin, node, failure := show.Null, show.Null, show.Null
		if c := line.Cause; c != nil {
			summary, _, _ := strings.Cut(c.Error, "\n") // a panic's stack follows
			origin, node, failure = show.Word(fmt.Sprintf("%s/%d@%d", c.Topic, c.Partition, c.Offset)), show.Word(c.Node), show.Word(summary)
		}
		fmt.Fprintf(k.out, "%s\t%s\t%s\t%s\t%s\n", origin, node, failure, line.Key.Text, line.Value.Text)
	})
}

// cutCause takes the last header of each name, since a letter that was fed back and failed again has
// its earlier cause too. If one is missing or malformed, it takes none.
func cutCause(headers []serde.Header) (*cause, []serde.Header) {
	rest, whole := slices.Clone(headers), true
	text := func(name string) string {
		for i, h := range slices.Backward(rest) {
			if h.Key == name {
				rest = slices.Delete(rest, i, i+1)
				return string(h.Value)
			}
		}
		whole = false
		return ""
	}
	number := func(name string) int64 {
		n, err := strconv.ParseInt(text(name), 10, 64)
		whole = whole && err == nil
		return n
	}
	c := &cause{
		Node: text(processor.HeaderNode), Error: text(processor.HeaderError), Topic: text(processor.HeaderTopic),
		Partition: number(processor.HeaderPartition), Offset: number(processor.HeaderOffset), Time: timestamp(number(processor.HeaderTimestamp)),
	}
	if !whole {
		return nil, headers
	}
	return c, rest
}
