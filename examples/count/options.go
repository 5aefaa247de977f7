package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/kappa/kappa/examples/internal/events"
)

const (
	maxPartitions = 1000
	maxInstances  = 32
)

const usage = `usage: count [flags] [FILE]

Counts events per key and window, and prints one JSON line for each.
FILE is JSON Lines in UTF-8, gzipped if it ends in .gz, with lines of up to %d KiB.
Without FILE, the events are generated ad clicks.

`

type options struct {
	// file is empty for generated clicks.
	file                  string
	fields                events.Fields
	window, delay         time.Duration
	partitions, instances int
	// brokers is empty for the embedded broker.
	brokers []string
}

// parseOptions writes to help only for -h, and then returns [flag.ErrHelp].
func parseOptions(args []string, help io.Writer) (options, error) {
	o := options{window: time.Minute}
	flags := flag.NewFlagSet("count", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.fields.Key, "key", "", "the top-level `field` to count by (required with FILE)")
	flags.StringVar(&o.fields.Time, "time", "", "the top-level `field` with the event time, as RFC 3339 or epoch milliseconds (required with FILE)")
	flags.Func("window", "each window's `duration` (default 1m)", duration(&o.window, time.Millisecond))
	flags.Func("delay", "the `duration` to wait for events that are out of order (default 0s)", duration(&o.delay, 0))
	flags.IntVar(&o.partitions, "partitions", 4, "the `number` of partitions in each topic")
	flags.IntVar(&o.instances, "instances", 1, "the `number` of instances that share the work")
	flags.Func("brokers", "Kafka's `HOST:PORT`, or several with commas (default: an embedded broker)", o.addBrokers)
	if err := flags.Parse(args); err != nil {
		if errors.Is(err, flag.ErrHelp) {
			fmt.Fprintf(help, usage, events.MaxLine>>10)
			flags.SetOutput(help)
			flags.PrintDefaults()
		}
		return o, err
	}
	switch o.file = flags.Arg(0); {
	case flags.NArg() > 1:
		return o, fmt.Errorf("%q follows the file %q; give the flags first, and then one file", flags.Arg(1), o.file)
	case flags.NArg() == 1 && o.file == "":
		return o, errors.New("the file's name is empty; give a path, or nothing for generated clicks")
	case o.file != "" && (o.fields.Key == "" || o.fields.Time == ""):
		return o, errors.New("a file needs -key and -time, the names of the fields with each event's key and time")
	case o.file == "" && o.fields != events.Fields{}:
		return o, errors.New("-key and -time name fields in a file; give its path after the flags")
	case o.partitions < 1 || o.partitions > maxPartitions:
		return o, fmt.Errorf("-partitions is %d; give 1 to %d", o.partitions, maxPartitions)
	case o.instances < 1 || o.instances > maxInstances:
		return o, fmt.Errorf("-instances is %d; give 1 to %d", o.instances, maxInstances)
	}
	return o, nil
}

func duration(d *time.Duration, least time.Duration) func(string) error {
	return func(text string) (err error) {
		if *d, err = time.ParseDuration(text); err != nil {
			return errors.New("give a number and a unit (ms, s, m or h), as in 90s or 24h")
		}
		if *d < least || *d%time.Millisecond != 0 {
			return fmt.Errorf("give at least %s, in whole milliseconds", least)
		}
		return nil
	}
}

func (o *options) addBrokers(list string) error {
	for address := range strings.SplitSeq(list, ",") {
		address = strings.TrimSpace(address)
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
			return errors.New("give HOST:PORT, as in localhost:9092")
		}
		o.brokers = append(o.brokers, address)
	}
	return nil
}
