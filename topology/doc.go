// Package topology holds the two things that every application starts from: a
// [Topic], which says how a Kafka topic's bytes, keys and times are read, and a
// [Topology], the graph that packages kstream and ktable add operators to.
//
// Building never fails on the spot. Mistakes are collected, and reported
// together by [Topology.Describe], kappa.New and kappatest.
package topology
