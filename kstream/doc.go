// Package kstream describes computations over streams of records. Start with
// [From], and read [Stream] next.
//
// An operator that brings in a new type or keeps state is a function that takes the
// stream first. From Go 1.27 on, where a method can have type parameters, it is also a
// method of the same name, so that a pipeline reads from left to right. Some of those have
// a type parameter _, which you never give. It has them compiled only where they are called,
// and not for every type of stream.
//
// Predicates, key functions and aggregators must be pure: they run on several
// goroutines, may run again after a failure, and must not alter their input. A
// panic in one is caught and makes its record bad (see
// topology.Topology.OnBadRecord). A record without a key reaches them with the
// zero key.
//
// Serdes travel with a stream, so one is named only where a new type reaches
// Kafka or a store: a map that keeps a type keeps its serde, and a count needs none
// for values. A stateful step after a change of key repartitions by itself.
// The names given to stateful steps become the names of topics and stores:
// to change one and keep its state, see topology.Topology.Rename.
package kstream
