// Package conformance compares kappa with Java Kafka Streams, its patterns with Flink's, and its aggregates
// with DuckDB's. It holds only tests.
//
// Seeded scenarios run through kappatest and through the program in the java directory. By default
// Java's answers come from testdata. With -java the tests run Java itself, on fresh seeds too, and
// exchange records with a Kafka Streams application. docs/kafka-streams.md says what is compared.
package conformance
