// Package source copies another system into a Kafka topic, exactly once. It is the mirror of package sink.
//
// Make a [Source] for an [Origin], and run it beside the App that reads the topic. The packages filesource, kafkasource,
// kinesissource and pulsarsource have origins for files, for another Kafka cluster, for Kinesis and for Pulsar.
//
// # Why no record repeats
//
// An origin is divided into splits, and gives each record a position from which its split can be read on. A
// transaction writes records together with their splits' last positions, which go to a compacted topic. So a crash
// leaves both or neither.
//
// Instances share the splits as members of a consumer group. Each transaction also commits an offset in the member's
// name, which the group refuses once it has rebalanced. It does so after the positions have been written. So whoever
// takes a split over finds every transaction that may still commit in the topic of positions, and waits for its end.
package source
