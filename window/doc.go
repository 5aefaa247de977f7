// Package window says how records are grouped in event time, and names the
// resulting windows.
//
// A [Spec] is passed to kstream's Window method. Each result is keyed by a
// [Key], which [KeySerde] writes as Kafka Streams does.
//
// A bad argument to a constructor is reported when the topology is checked.
package window
