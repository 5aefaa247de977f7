package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"
)

type options struct {
	broker, results, chart string
	cpuProfile, memProfile string
	against                []string
	entries                []entry
	rounds                 int
	scale                  float64
	warmUp, span           time.Duration
}

func parse(args []string) (options, error) {
	var o options
	var names []string
	for _, e := range suite {
		names = append(names, e.name)
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	quick := flags.Bool("quick", false, "change the defaults to -scale 0.25 -span 4s -warmup 6s")
	only := flags.String("only", "", "run only these `rows`, separated by commas: "+strings.Join(names, ", "))
	against := flags.String("against", "streams,flink", "the `peers` to run, or none for kappa alone")
	flags.IntVar(&o.rounds, "rounds", 1, "runs of each contender; 0 only redraws -results")
	flags.Float64Var(&o.scale, "scale", 1, "multiply the size of every input, and the keys of those that have many")
	flags.DurationVar(&o.span, "span", 20*time.Second, "how long each workload is measured for")
	flags.DurationVar(&o.warmUp, "warmup", 12*time.Second, "how long a JVM works before it is measured")
	flags.StringVar(&o.broker, "broker", "", "`address` of a running broker, which keeps the inputs for later runs; by default one is started")
	flags.StringVar(&o.results, "results", "", "keep the figures in this JSON `file`, where rows that are run again replace earlier ones")
	flags.StringVar(&o.chart, "chart", "", "draw the ratios in this SVG `file`")
	flags.StringVar(&o.cpuProfile, "cpuprofile", "", "write the CPU profile of kappa's last run to this `file`")
	flags.StringVar(&o.memProfile, "memprofile", "", "write the allocation profile of kappa's last run to this `file`")
	err := flags.Parse(args)
	if *quick {
		// The second parse lets the flags that were given win.
		o.scale, o.span, o.warmUp = 0.25, 4*time.Second, 6*time.Second
		err = flags.Parse(args)
	}
	errs := []error{err}
	if flags.NArg() > 0 {
		errs = append(errs, fmt.Errorf("%q is not a flag; choose rows with -only", flags.Arg(0)))
	}
	if o.rounds < 0 || o.rounds == 0 && o.results == "" {
		errs = append(errs, errors.New("-rounds must be positive, or 0 with -results"))
	}
	if o.scale <= 0 {
		errs = append(errs, errors.New("-scale must be positive"))
	}
	chosen := names
	if *only != "" {
		chosen, err = choose("-only", *only, names)
		errs = append(errs, err)
	}
	if *against != "none" {
		o.against, err = choose("-against", *against, []string{streams, flink})
		errs = append(errs, err)
	}
	// Asking for one peer leaves out the other's rows.
	for _, e := range suite {
		if slices.Contains(chosen, e.name) && (*only != "" || len(o.against) == 0 || len(e.peers) == 0 || o.asked(e)) {
			o.entries = append(o.entries, e)
		}
	}
	return o, errors.Join(errs...)
}

// asked reports whether an entry's peers are to run.
func (o *options) asked(e entry) bool {
	if len(e.peers) > 0 && e.peers[0].Flink {
		return slices.Contains(o.against, flink)
	}
	return slices.Contains(o.against, streams)
}

func choose(flag, list string, known []string) ([]string, error) {
	chosen := strings.Split(list, ",")
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s has %q; choose from %s", flag, name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}
