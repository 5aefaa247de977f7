// Cdc follows a shop's tables in PostgreSQL through Debezium, adds up the orders of each minute by their customers' countries,
// and has ClickHouse show the result. Read topology.go first. It needs four servers, which the checkout's scripts can start:
//
//	export KAPPA_BROKERS=$(scripts/kafka start)
//	export KAPPA_POSTGRES=$(scripts/postgres start)
//	export KAPPA_CONNECT=$(scripts/debezium start "$KAPPA_BROKERS")
//	export KAPPA_CLICKHOUSE=$(scripts/clickhouse start)
//	go run ./examples/cdc
//
// All that it makes there has a name of its own, and is removed at the end.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/kappa/kappa/examples/internal/demo"
)

func main() { demo.Main("cdc", run) }

func run(ctx context.Context, stdout, stderr io.Writer) (err error) {
	for _, name := range []string{"KAPPA_BROKERS", "KAPPA_POSTGRES", "KAPPA_CONNECT", "KAPPA_CLICKHOUSE"} {
		if os.Getenv(name) == "" {
			return fmt.Errorf("%s is not set; go doc ./examples/cdc says how to start the servers", name)
		}
	}
	cluster, err := demo.Open(ctx, "cdc", strings.Split(os.Getenv("KAPPA_BROKERS"), ","), stderr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close(ctx)) }()
	db, err := pgx.Connect(ctx, os.Getenv("KAPPA_POSTGRES"))
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	s := &shop{cluster: cluster, db: db, name: strings.ReplaceAll(cluster.Config().ID, "-", "_")}
	defer func() { err = errors.Join(err, s.remove(context.WithoutCancel(ctx))) }()
	for _, step := range []func(context.Context) error{s.createTables, s.startDebezium, s.sell, s.compute, s.startClickHouse} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return s.compare(ctx, stdout)
}

const orders = 600

func (s *shop) createTables(ctx context.Context) error {
	_, err := s.db.Exec(ctx, `CREATE SCHEMA `+s.name+`; SET search_path = `+s.name+`;
		CREATE TABLE customers (id bigint PRIMARY KEY, country text NOT NULL);
		CREATE TABLE orders (id bigint PRIMARY KEY, customer_id bigint NOT NULL REFERENCES customers, total numeric(10,2) NOT NULL, placed timestamptz NOT NULL);
		INSERT INTO customers SELECT n, (ARRAY['Chile', 'Kenya', 'Norway'])[n % 3 + 1] FROM generate_series(0, 19) n`)
	return err
}

// sell places three minutes of orders once Debezium has taken its snapshot of the customers, and waits for those too.
func (s *shop) sell(ctx context.Context) error {
	err := s.awaitRecords(ctx, "customers", 20)
	if err == nil {
		_, err = s.db.Exec(ctx, `INSERT INTO orders SELECT n, n * 7 % 20, n * 37 % 5000 / 100.0, timestamptz '2025-03-01 09:00Z' + n * interval '0.3 s'
			FROM generate_series(0, $1 - 1) n`, orders)
	}
	if err != nil {
		return err
	}
	return s.awaitRecords(ctx, "orders", orders)
}

// compute runs the topology to the end of its input. A service would call App.Run instead.
func (s *shop) compute(ctx context.Context) (err error) {
	if s.output, err = s.cluster.CreateTopic(ctx, "revenue", 1); err == nil {
		_, err = s.cluster.Run(ctx, revenueByCountry(s.prefix(), s.output), 1)
	}
	return err
}

// compare prints what ClickHouse has, once that is what PostgreSQL computes.
func (s *shop) compare(ctx context.Context, stdout io.Writer) error {
	var want string
	err := s.db.QueryRow(ctx, `SELECT string_agg(format(E'%s\t%s\t%s\n', minute AT TIME ZONE 'UTC', country, cents), '' ORDER BY minute, country) FROM (
		SELECT date_trunc('minute', placed) AS minute, country, (sum(total) * 100)::bigint AS cents
		FROM orders JOIN customers ON customers.id = customer_id GROUP BY 1, 2) revenue`).Scan(&want)
	if err != nil {
		return err
	}
	var got string
	err = await(ctx, "ClickHouse agrees with PostgreSQL", func() (done bool, err error) {
		got, err = clickHouse(ctx, `SELECT toString(minute, 'UTC'), country, cents FROM `+s.name+`.revenue FINAL ORDER BY minute, country`)
		return got == want, err
	})
	fmt.Fprint(stdout, "ClickHouse has these cents by minute and country:\n", got)
	if err == nil {
		fmt.Fprintln(stdout, "A SELECT in PostgreSQL gives the same.")
	}
	return err
}
