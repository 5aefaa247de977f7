// Package broker runs a stand-in for a Kafka cluster inside the process, so
// that tests and examples can run a whole application with nothing installed.
// Begin with [Start].
//
// It speaks Kafka's protocol on loopback, transactions and consumer groups
// included, and is built on franz-go's kfake. It differs from Kafka in ways
// that a test may notice:
//
//   - Records are kept in memory until Close. Nothing is compacted or expires,
//     whatever a topic's settings say.
//   - Topics are never created by being used.
//   - A transaction's markers are written before its commit returns, where
//     Kafka writes them shortly after.
//   - Limits are looser, and a producer that has been fenced can initialise
//     itself again. Prove a guarantee about failures on Kafka itself.
package broker
