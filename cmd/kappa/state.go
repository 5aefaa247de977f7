package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/cmd/kappa/internal/show"
)

const rowsHelp = `Keys and values are shown in their stores' formats. Bytes that only the application
can read, such as Avro's, are shown in hex.`

func (c *cli) stateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "state",
		Short: "List, read, export or repair an application's stores",
		Long:  "List, read, export or repair an application's stores, with none of its code.",
		Example: `  kappa state list shop
  kappa state get shop totals customer-17`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say what to do: list, get, export, put, delete or cancel")
		},
	}
	cmd.AddCommand(c.storesCommand(), c.getCommand(), c.exportCommand(), c.editCommand(true), c.editCommand(false), c.cancelCommand())
	return cmd
}

func (c *cli) storesCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "list ID",
		Short:             "List the stores",
		Long:              "List an application's stores, each after those that feed it. RECORDS counts the\nchangelog's offsets, which are at least as many as the rows.",
		Example:           `  kappa state list shop`,
		Args:              takes("ID"),
		ValidArgsFunction: complete(1, c.appIDs),
		RunE: c.does(func(ctx context.Context, args []string) error {
			return c.withAdmin(ctx, func(client *admin.Client) error {
				stores, err := client.Stores(ctx, args[0])
				if err != nil {
					return err
				}
				return emit(c, stores, func() {
					table(c, "STORE KIND KEYS VALUES PARTITIONS RECORDS NOTES", stores, func(s admin.Store) []any {
						return []any{s.Name, s.Kind, s.Keys, s.Values, s.Partitions, s.Records, notes(map[string]bool{"being filled": s.Filling})}
					})
				})
			})
		}),
	}
}

// addTextFormat adds the flag that says how an argument stands for bytes.
func addTextFormat(cmd *cobra.Command, text *admin.Text, what string) {
	addChoice(cmd, &text.Format, what+"-format", "how the "+what+" is written, if not in the store's format", show.Names(show.Formats)...)
}

func (c *cli) getCommand() *cobra.Command {
	var key admin.Text
	cmd := &cobra.Command{
		Use:   "get ID STORE KEY",
		Short: "Print what a store has for a key",
		Long:  "Print what a store has committed for a key: its value, or its windows, timers or\nwaiting records. The application need not be running.\n\n" + rowsHelp,
		Example: `  kappa state get shop totals customer-17
  kappa state get shop hourly customer-17 --json | jq .value`,
		Args:              takes("ID", "STORE", "KEY"),
		ValidArgsFunction: complete(1, c.appIDs),
		RunE: c.does(func(ctx context.Context, args []string) error {
			return c.withAdmin(ctx, func(client *admin.Client) error {
				key.Text = args[2]
				found, err := client.GetRows(ctx, args[0], args[1], key)
				if err == nil && len(found) == 0 {
					c.note("store %s has nothing for that key", args[1])
				} else if !c.json && err == nil {
					table(c, rowsHeading, linesOf(found), row.cells)
				}
				for i := 0; i < len(found) && c.json && err == nil; i++ {
					err = emit(c, lineOf(found[i]), nil)
				}
				return err
			})
		}),
	}
	addTextFormat(cmd, &key, "key")
	return cmd
}

func (c *cli) exportCommand() *cobra.Command {
	opts := admin.ExportOptions{Progress: c.meter.show}
	cmd := &cobra.Command{
		Use:   "export ID",
		Short: "Print all rows, as of one moment, as JSON Lines",
		Long: `Print the rows of an application's stores as JSON Lines. They are those of one
moment, over all stores and instances. For that, a running application's sources are
paused while the changelogs are read. The offsets of that moment go to standard error.

` + rowsHelp,
		Example: `  kappa state export shop > shop.jsonl
  kappa state export shop --store totals | jq -s 'map(.value) | add'`,
		Args:              takes("ID"),
		ValidArgsFunction: complete(1, c.appIDs),
		RunE: c.does(func(ctx context.Context, args []string) error {
			return c.withAdmin(ctx, func(client *admin.Client) error {
				c.json = true
				cut, err := client.Export(ctx, args[0], opts, func(r admin.Row) error { return emit(c, lineOf(r), nil) })
				if err = cmp.Or(err, c.flush()); err != nil {
					return err
				}
				line, err := show.JSON(cut)
				fmt.Fprint(c.stderr, line)
				return err
			})
		}),
	}
	cmd.Flags().StringArrayVar(&opts.Stores, "store", nil, "only the store of this `NAME` (repeatable; default: all)")
	cmd.Flags().BoolVar(&opts.Indexes, "indexes", false, "add the rows that steps keep for themselves")
	cmd.Flags().StringVar(&opts.TempDir, "temp-dir", "", "the `DIRECTORY` in which rows are sorted (default: the system's)")
	return cmd
}

// row is a line of state get --json and of state export.
type row struct {
	Store     string      `json:"store"`
	Partition int32       `json:"partition"`
	Kind      string      `json:"kind"`
	Key       show.Datum  `json:"key"`
	Start     string      `json:"start,omitempty"`
	End       string      `json:"end,omitempty"`
	Nth       *int64      `json:"nth,omitempty"`
	Field     *show.Datum `json:"field,omitempty"`
	Time      string      `json:"time,omitempty"`
	Value     show.Datum  `json:"value"`
}

const rowsHeading = "KIND KEY START END TIME VALUE"

func lineOf(r admin.Row) row {
	line := row{
		r.Store, r.Partition, r.Kind, show.BySerde(r.KeySerde).Show(r.Key), watermark(r.Start), watermark(r.End), nil, nil, watermark(r.Time), show.BySerde(r.ValueSerde).Show(r.Value),
	}
	if r.Nth.Valid {
		line.Nth = &r.Nth.Value
	}
	if r.Kind == "member" {
		line.Field = new(show.BySerde(r.FieldSerde).Show(r.Field))
	}
	return line
}

func linesOf(found []admin.Row) []row {
	lines := []row{}
	for _, r := range found {
		lines = append(lines, lineOf(r))
	}
	return lines
}

func (r row) cells() []any {
	if r.Nth != nil {
		r.Start = fmt.Sprint("#", *r.Nth)
	}
	if r.Field != nil {
		return []any{r.Kind, r.Key, *r.Field, r.End, r.Time, r.Value}
	}
	return []any{r.Kind, r.Key, r.Start, r.End, r.Time, r.Value}
}
