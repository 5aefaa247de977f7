package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/kappa/kappa/examples/internal/demo"
)

// shop is one run's part of the servers. name is that of its schema, its connector and its database.
type shop struct {
	cluster      *demo.Cluster
	db           *pgx.Conn
	name, output string
	// undo has the steps that remove what has been made.
	undo []func(context.Context) error
}

// prefix begins the names of the tables' topics.
func (s *shop) prefix() string { return s.cluster.Config().ID + "-db." + s.name }

func (s *shop) startDebezium(ctx context.Context) error {
	for _, table := range []string{"customers", "orders"} {
		if _, err := s.cluster.CreateTopic(ctx, "db."+s.name+"."+table, 2); err != nil {
			return err
		}
	}
	db := s.db.Config()
	settings, err := json.Marshal(map[string]string{
		"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput",
		"database.hostname": db.Host, "database.port": fmt.Sprint(db.Port), "database.user": db.User, "database.password": db.Password, "database.dbname": db.Database,
		"topic.prefix": s.cluster.Config().ID + "-db", "schema.include.list": s.name,
		"slot.name": s.name, "slot.drop.on.stop": "true", "publication.name": s.name, "publication.autocreate.mode": "filtered",
		// Otherwise Connect writes a column's default in the place of a NULL.
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.replace.null.with.default": "false",
	})
	if err != nil {
		return err
	}
	connector := os.Getenv("KAPPA_CONNECT") + "/connectors/" + s.name
	if _, err = request(ctx, http.MethodPut, connector+"/config", string(settings)); err == nil {
		s.undo = append(s.undo, func(ctx context.Context) error { _, err := request(ctx, http.MethodDelete, connector, ""); return err })
	}
	return err
}

func (s *shop) awaitRecords(ctx context.Context, table string, want int) error {
	return await(ctx, "Debezium has written the "+table, func() (bool, error) {
		n := 0
		err := s.cluster.Read(ctx, s.prefix()+"."+table, func(_, _ []byte) error { n++; return nil })
		return n >= want, err
	})
}

// startClickHouse has it read the output. Its Kafka engine may deliver a record twice, and the table keeps one row for each minute and country.
func (s *shop) startClickHouse(ctx context.Context) error {
	s.undo = append(s.undo, func(ctx context.Context) error {
		_, err := clickHouse(ctx, "DROP DATABASE IF EXISTS "+s.name)
		return err
	})
	const columns = "(country String, minute DateTime, cents Int64)"
	for _, statement := range []string{
		"CREATE DATABASE " + s.name,
		fmt.Sprintf("CREATE TABLE %s.revenue %s ENGINE = ReplacingMergeTree ORDER BY (minute, country)", s.name, columns),
		fmt.Sprintf("CREATE TABLE %s.topic %s ENGINE = Kafka SETTINGS kafka_broker_list = '%s', kafka_topic_list = '%s', kafka_group_name = '%[1]s', kafka_format = 'JSONEachRow'",
			s.name, columns, strings.Join(s.cluster.Config().Brokers, ","), s.output),
		fmt.Sprintf("CREATE MATERIALIZED VIEW %s.copy TO %[1]s.revenue AS SELECT * FROM %[1]s.topic", s.name),
	} {
		if _, err := clickHouse(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *shop) remove(ctx context.Context) (err error) {
	for _, undo := range s.undo {
		err = errors.Join(err, undo(ctx))
	}
	_, failure := s.db.Exec(ctx, "DROP PUBLICATION IF EXISTS "+s.name+"; DROP SCHEMA IF EXISTS "+s.name+" CASCADE")
	return errors.Join(err, failure)
}

func clickHouse(ctx context.Context, statement string) (string, error) {
	return request(ctx, http.MethodPost, os.Getenv("KAPPA_CLICKHOUSE"), statement)
}

func request(ctx context.Context, method, url, body string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", errors.New("KAPPA_CONNECT and KAPPA_CLICKHOUSE must be URLs")
	}
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s answers %s: %.500s", r.URL.Host, response.Status, answer)
	}
	return string(answer), err
}

func await(ctx context.Context, what string, check func() (bool, error)) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		if done, err := check(); done || err != nil {
			return err
		}
	}
	return cmp.Or(ctx.Err(), fmt.Errorf("waited a minute until %s", what))
}
