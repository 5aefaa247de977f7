package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/cmd/kappa/internal/show"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/task/request"
)

// letterReader prints dead letters, and records that were set aside.
type letterReader struct {
	consumer
	// ofApp says that the argument named an application, which may have two topics.
	ofApp     bool
	causeless int64
}

func (c *cli) deadLettersCommand() *cobra.Command {
	k := &letterReader{consumer: consumer{cli: c}}
	k.printOne = k.printLetter
	cmd := &cobra.Command{
		Use:   "dead-letters ID|TOPIC",
		Short: "Print dead letters and records set aside, or put them back in",
		Long: `Print an application's dead letters and the records that it has set aside, or
those of one topic, as consume does. Each is a line with five fields, separated by
tabs: where the record entered the topology, as TOPIC/PARTITION@OFFSET; the node
that failed; the error's first line; the key; the value. --json adds the whole
error, the times, the letter's own position and the record's headers.

With --redrive, it shows a plan for putting an application's letters back in, and
acts with --execute. Each goes once to the step at which it failed, in this
application alone. The plan says which would be late, and which cannot go back.

` + formatsHelp,
		Example: `  kappa dead-letters shop --max 10
  kappa dead-letters clicks-dead --new --value-format hex
  kappa dead-letters clicks-dead --json | jq -r .cause.node | sort | uniq -c
  kappa dead-letters shop --redrive --execute`,
		Args: takes("ID|TOPIC"),
		ValidArgsFunction: complete(1, func(ctx context.Context) ([]string, error) {
			ids, _ := c.appIDs(ctx) // the topics may be listed even so
			topics, err := c.topicNames(ctx)
			return append(ids, topics...), err
		}),
	}
	k.addFlags(cmd)
	c.addRedrive(cmd, c.does(k.read))
	return cmd
}

func (k *letterReader) read(ctx context.Context, args []string) error {
	err := k.consume(ctx, args[0], func(ctx context.Context, client *kafka.Client) ([]string, error) {
		return k.topics(ctx, client, args[0])
	})
	if err == nil && k.causeless > 0 && !k.ofApp {
		k.note("records without a cause: %d; check that %s is the topic that DeadLetterTo names", k.causeless, args[0])
	}
	return err
}

// topics takes a name for an application's before it takes it for a topic's, since an application
// is often named after its input.
func (k *letterReader) topics(ctx context.Context, client *kafka.Client, name string) ([]string, error) {
	log, err := control.ReadIfAny(ctx, client, name)
	var m *manifest.Manifest
	if err == nil {
		m, err = log.Manifest()
	}
	if k.ofApp = m != nil && m.App == name; !k.ofApp {
		// Whoever cannot read a control topic of that name may still be asking for a topic.
		if parts, _ := client.Partitions(ctx, name); len(parts) == 0 && err != nil {
			return nil, err
		}
		return []string{name}, nil
	}
	return m.LetterTopics(), nil
}

// letter is a line of dead-letters --json.
type letter struct {
	// Topic has the letter. It is left out where the command was given the topic.
	Topic string `json:"topic,omitempty"`
	record
	Cause *cause `json:"cause,omitempty"`
}

type cause struct {
	Node      string `json:"node"`
	Error     string `json:"error"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Time      string `json:"time,omitempty"`
}

func (k *letterReader) printLetter(p wire.Partition, r wire.Record) error {
	var line letter
	if k.ofApp {
		line.Topic = p.Topic
	}
	var l *request.Letter
	if l, r.Headers = request.CutLetter(r.Headers); l == nil {
		k.causeless++
	} else {
		line.Cause = &cause{l.Node, l.Error, l.Topic, l.Partition, l.Offset, timestamp(l.Timestamp)}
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
