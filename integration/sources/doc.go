// Package sources kills and freezes processes that copy files and Kafka topics into a topic, and runs a topology over an
// archive and then its topic. The origins of Kinesis and Pulsar have the same test in their own modules.
//
//	KAPPA_S3=$(scripts/s3 start)   adds Parquet in S3
//
// KAPPA_FLIGHTS may name a gzipped JSON Lines file of flights to use instead of generated ones.
package sources
