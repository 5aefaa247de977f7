// Package partitioner decides which partition of a topic holds a key.
//
// kappa reads a topic rightly however its keys are placed. A topic's [Partitioner] matters where kappa
// writes it for readers that expect a key in a certain partition. The default, [Murmur2], is that of the
// Java client, Kafka Streams and franz-go. sarama and goka use [FNV], and librdkafka uses [CRC32].
package partitioner
