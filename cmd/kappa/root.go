package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/cmd/kappa/internal/show"
)

// process is what the command sees of the world.
type process struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	// terminal says that stderr is one.
	terminal bool
}

// cli is one run of the command.
type cli struct {
	process
	// out buffers stdout. It remembers a failed write, so only Flush needs checking.
	out        *bufio.Writer
	meter      meter
	connection connection
	json       bool
	timeout    time.Duration
	// begun says that cobra has accepted the arguments.
	begun bool
}

// run returns the exit code.
func run(ctx context.Context, args []string, p process) int {
	c := &cli{process: p, out: bufio.NewWriterSize(p.stdout, 64<<10), meter: meter{w: p.stderr, terminal: p.terminal}}
	root := c.root()
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !c.begun {
		err = usageError{err}
	}
	code := exitCode(err)
	switch code {
	case exitOK, exitDifferent, exitClosedPipe:
	case exitUsage:
		c.note("kappa: %s\nRun %q for the usage.", usageText(err, cmd, args), cmd.CommandPath()+" --help")
	default:
		c.note("kappa: %s", inFlags.Replace(err.Error()))
	}
	return code
}

// usageText names a long flag that was given one dash, since that is read as a short one and its value.
func usageText(err error, cmd *cobra.Command, args []string) string {
	for _, arg := range args {
		word, dashed := strings.CutPrefix(arg, "-")
		if name, _, _ := strings.Cut(word, "="); dashed && cmd.Flag(name) != nil {
			return fmt.Sprintf("-%s needs two dashes: --%[1]s", name)
		}
	}
	return strings.ReplaceAll(strings.TrimSpace(err.Error()), "\t", "  ")
}

func (c *cli) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "kappa",
		Short: "Operate kappa applications and their topics",
		Long: "Operate kappa applications and their topics.\n\n" + exitCodes + `

Each connection flag can be set in the environment: --brokers as KAPPA_BROKERS,
--tls-ca as KAPPA_TLS_CA, and so on. A password is never a flag's value. Put it
in KAPPA_SASL_PASSWORD, or in the file that --sasl-password-file names.`,
		Example: `  kappa broker --topic counts:4 &
  export KAPPA_BROKERS=localhost:9092
  kappa produce clicks clicks.jsonl --key user
  kappa consume clicks`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		root.Version = info.Main.Version
	}
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	flags := root.PersistentFlags()
	flags.BoolVar(&c.json, "json", false, "print JSON, one value on each line")
	flags.DurationVar(&c.timeout, "timeout", 0, "give up after this long, as in 90s or 2h (default: never)")
	c.connection.addFlags(root)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Applications:", c.appsCommand(), c.describeCommand(), c.waitCommand(), c.resetCommand(), c.rescaleCommand(), c.deleteCommand(), c.importCommand())
	group("State and records of an application:", c.stateCommand(), c.eraseCommand(), c.skipCommand(), c.pauseCommand(false), c.pauseCommand(true))
	group("Topics:", c.produceCommand(), c.consumeCommand(), c.deadLettersCommand(), c.copyCommand(), c.diffCommand())
	group("Development:", c.brokerCommand())
	return root
}

// action is the body of a command.
type action func(ctx context.Context, args []string) error

// does gives an action its time limit, and finishes its output.
func (c *cli) does(do action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c.begun = true
		ctx := cmd.Context()
		if c.timeout < 0 {
			return usagef("--timeout is %s; give a positive duration", c.timeout)
		}
		if c.timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("%w after %s", errTimeout, c.timeout))
			defer cancel()
		}
		err := do(ctx, args)
		if err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			err = stoppedError{context.Cause(ctx), err}
		}
		flushErr := c.flush()
		if errors.Is(flushErr, syscall.EPIPE) {
			return errClosedPipe
		}
		return cmp.Or(flushErr, err)
	}
}

// flush writes the output so far, with no progress bar in its way.
func (c *cli) flush() error {
	c.meter.clear()
	return c.out.Flush()
}

// note writes a line to stderr.
func (c *cli) note(format string, args ...any) {
	c.meter.clear()
	fmt.Fprintln(c.stderr, show.Text(fmt.Sprintf(format, args...)))
}
