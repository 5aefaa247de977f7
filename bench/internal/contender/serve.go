// Package contender is kappa as the benchmark runs it:
// as a child of the driver's own program, and speaks the protocol of package job.
package contender

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"strconv"

	"github.com/kappa/kappa/bench/internal/job"
)

// The environment variables of a child: its number of workers, and where it writes profiles.
const (
	Workers    = "KAPPA_BENCH_WORKERS"
	CPUProfile = "KAPPA_BENCH_CPUPROFILE"
	MemProfile = "KAPPA_BENCH_MEMPROFILE"
)

// ServeIfChild takes jobs and then exits, if this process was started as a contender.
func ServeIfChild() {
	workers, _ := strconv.Atoi(os.Getenv(Workers))
	if workers == 0 {
		return
	}
	if err := serve(workers); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(workers int) error {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		j, err := job.Parse(lines.Text())
		if err != nil {
			return err
		}
		if err := profile(CPUProfile, func(f *os.File) error { return pprof.StartCPUProfile(f) }); err != nil {
			return err
		}
		ctx, stop := context.WithCancel(context.Background())
		profiled := make(chan error, 1)
		go func() {
			defer stop()
			lines.Scan()
			pprof.StopCPUProfile()
			profiled <- profile(MemProfile, func(f *os.File) error { return errors.Join(pprof.Lookup("allocs").WriteTo(f, 0), f.Close()) })
		}()
		if err := run(ctx, j, workers); err != nil {
			return err
		}
		if err := <-profiled; err != nil {
			return err
		}
		fmt.Println(job.Stopped)
	}
	return lines.Err()
}

// profile creates the file that a variable names, if it names one.
func profile(variable string, write func(*os.File) error) error {
	name := os.Getenv(variable)
	if name == "" {
		return nil
	}
	f, err := os.Create(name)
	if err != nil {
		return err
	}
	return write(f)
}
