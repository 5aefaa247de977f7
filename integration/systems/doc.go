// Package systems tests kappa together with the real programs around it. Each test is selected by environment
// variables, and needs real Kafka in KAPPA_BROKERS:
//
//	KAPPA_POSTGRES=$(scripts/postgres start)
//	KAPPA_CONNECT=$(scripts/debezium start "$KAPPA_BROKERS")
//	KAPPA_CLICKHOUSE=$(scripts/clickhouse start)
//	KAPPA_DRUID=$(scripts/druid start)
package systems
