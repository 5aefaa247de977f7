package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/tool/csvrows"
	"github.com/kappa/kappa/internal/tool/jsonl"
	"github.com/kappa/kappa/partitioner"
)

type produceOptions struct {
	key, time, partitioner  string
	partitions              int32
	follow                  bool
	format, zone, delimiter string
	csv                     csvrows.Options
	location                *time.Location
}

func (c *cli) produceCommand() *cobra.Command {
	var o produceOptions
	cmd := &cobra.Command{
		Use:   "produce TOPIC FILE",
		Short: "Load JSON Lines, CSV or Parquet into a topic",
		Long: `Write each line of a JSON Lines file to a topic as a record's value, or each row
of a CSV or Parquet file as a JSON object. FILE may be gzipped text, and - is
standard input. The whole input is checked before anything is written. A topic
that does not exist is created, and keeps its records for ever.

CSV begins with a header. A column becomes numbers or booleans if all of its cells
are, and an empty cell is a null.

A key is the field's text: a string without its quotes, or a number or boolean as
it was written. Keys are placed by the hash that has placed the topic's latest records,
and in an empty topic by murmur2, as Java's producer does. Lines whose
field is missing or null get a null key, are counted, and go to each partition in turn.`,
		Example: `  kappa produce flights flights.jsonl.gz --key dest --time scheduled
  kappa produce sales sales.csv --key shop --time sold --zone Europe/Paris
  jq -c '.[]' orders.json | kappa produce orders - --key id --partitions 12
  tail -f clicks.log | kappa produce clicks - --key user --follow`,
		Args:              takes("TOPIC", "FILE"),
		ValidArgsFunction: complete(1, c.topicNames),
	}
	cmd.RunE = c.does(func(ctx context.Context, args []string) error {
		switch flags := cmd.Flags(); {
		case flags.Changed("partitions") && (o.partitions < 1 || o.partitions > maxPartitions):
			return usagef("--partitions is %d; give 1 to %d", o.partitions, maxPartitions)
		case flags.Changed("key") && o.key == "", flags.Changed("time") && o.time == "":
			return usagef("a field's name is empty; give one to --key and --time, or leave them out")
		case o.partitioner != "" && o.key == "":
			return usagef("--partitioner places keys, and there are none; give --key too")
		}
		if err := o.settle(cmd.Flags(), args[1]); err != nil {
			return err
		}
		return c.withKafka(ctx, func(client *kafka.Client) error { return c.produce(ctx, client, args[0], args[1], o) })
	})
	cmd.Flags().StringVar(&o.key, "key", "", "the top-level `FIELD` with each record's key (default: null keys)")
	cmd.Flags().StringVar(&o.time, "time", "", "the top-level `FIELD` with its event time, as RFC 3339 or epoch milliseconds (default: now)")
	cmd.Flags().StringVar(&o.partitioner, "partitioner", "", "the `HASH` that places keys: "+flow.HashNames()+" (default: as in the topic)")
	cmd.Flags().Int32Var(&o.partitions, "partitions", 0, fmt.Sprintf("the `NUMBER` of partitions of a new topic (default %d)", defaultPartitions))
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "write lines as they come from a pipe, without checking the rest first")
	addChoice(cmd, &o.format, "format", "what FILE holds, if its name does not say", "jsonl", "csv", "parquet")
	cmd.Flags().StringVar(&o.zone, "zone", "", "the `ZONE` of event times that have none, such as UTC or Europe/Paris")
	cmd.Flags().StringVar(&o.delimiter, "delimiter", "", "the `CHARACTER` between the cells of CSV (default: as in the header)")
	cmd.Flags().StringSliceVar(&o.csv.Text, "text", nil, "the `COLUMNS` of CSV that stay text even if they look like numbers")
	cmd.Flags().StringVar(&o.csv.Null, "null", "", "the `MARK` for a missing value in CSV, such as NA")
	cmd.Flags().BoolVar(&o.csv.DecimalComma, "decimal-comma", false, "read 1,5 in CSV as one and a half")
	return cmd
}

// settle checks the flags that depend on the file's format.
func (o *produceOptions) settle(flags *pflag.FlagSet, file string) error {
	o.format = cmp.Or(o.format, formatOf(file))
	for _, name := range []string{"delimiter", "text", "null", "decimal-comma"} {
		if flags.Changed(name) && o.format != "csv" {
			return usagef("--%s is for CSV; give --format csv too, or leave it out", name)
		}
	}
	if o.follow && o.format != "jsonl" {
		return usagef("--follow is for JSON Lines, since %s has to be read whole; leave it out", o.format)
	}
	delimiter := []rune(strings.ReplaceAll(o.delimiter, `\t`, "\t"))
	if len(delimiter) > 1 || strings.ContainsAny(o.delimiter, "\"\r\n") {
		return usagef(`--delimiter is %q; give one character, or \t`, o.delimiter)
	}
	if len(delimiter) == 1 {
		o.csv.Delimiter = delimiter[0]
	}
	if o.zone != "" {
		var err error
		if o.location, err = time.LoadLocation(o.zone); err != nil {
			return usagef("--zone is %q; give a name such as UTC or Europe/Paris", o.zone)
		}
	}
	return nil
}

func (c *cli) produce(ctx context.Context, client *kafka.Client, topic, path string, o produceOptions) error {
	l, err := newLoader(ctx, client, topic, o.partitions)
	if err == nil && o.key != "" {
		err = l.chooseHash(ctx, o.partitioner)
	}
	if err != nil {
		return err
	}
	defer l.close()
	in, err := openInput(ctx, c, path, jsonl.Options{
		Key: jsonl.Field{Name: o.key, Flag: "--key"}, Time: jsonl.Field{Name: o.time, Flag: "--time"}, MaxLine: l.info.MaxBatch, Zone: o.location,
	})
	if err != nil {
		return err
	}
	defer in.close()
	switch o.csv.MaxLine = l.info.MaxBatch; o.format {
	case "csv":
		err = in.asCSV(o.csv)
	case "parquet":
		err = in.asParquet()
	}
	if err == nil {
		err = load(ctx, in, l, o.follow)
	}
	if err != nil {
		return fmt.Errorf("%w. %s", err, l.outcome())
	}
	return emit(c, l.loaded, func() {
		if l.Created {
			c.say("created %s with %s", topic, count(l.Partitions, "partition"))
		}
		if l.hash.Name() != partitioner.Murmur2().Name() {
			c.say("placed the keys by %s", l.Partitioner)
		}
		c.say("wrote %s to %s, %d of them without a key", count(l.Records, "record"), topic, l.NullKeys)
	})
}

func load(ctx context.Context, in *input, l *loader, follow bool) error {
	if follow {
		// Whatever has been read is sent before the wait for more.
		in.reader = beforeEachRead{in.reader, func() error { return l.send(ctx) }}
	} else if err := in.rehearse(ctx, l.check); err != nil {
		return err
	}
	if err := l.open(ctx); err != nil {
		return err
	}
	err := in.each(ctx, "writing", l.check, func(line jsonl.Line) error { return l.add(ctx, line) })
	if l.failure != nil {
		return l.failure
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// The lines before a bad one are sent too, so that the next run can begin at that one.
	if sendErr := l.send(ctx); sendErr != nil {
		return sendErr
	}
	return err
}

type beforeEachRead struct {
	io.Reader
	call func() error
}

func (r beforeEachRead) Read(p []byte) (int, error) {
	if err := r.call(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
