// Package kstream describes computations over streams of records. Start with
// [From], and read [Stream] next.
//
// An operator that brings in a new type or keeps state is a function that takes the
// stream first, and the others are methods of [Stream]. A Go method cannot have type
// parameters, and is compiled for every type of stream whether it is used or not.
//
// Predicates, key functions and aggregators must be pure: they run on several
// goroutines, may run again after a failure, and must not alter their input. A
// panic in one is caught and makes its record bad (see
// topology.Topology.OnBadRecord). A record without a key reaches them with the
// zero key.
//
// Serdes travel with a stream, so one is named only where a new type reaches
// Kafka or a store. A stateful step after a change of key repartitions by itself.
// The names given to stateful steps become the names of topics and stores:
// changing one starts that step's state afresh.
package kstream
