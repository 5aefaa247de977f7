// Package kappatest runs a topology without a broker, for tests and examples. It
// drives the code that an application runs, with real partitions, repartition
// topics, watermarks and commits, but in memory and on the caller's goroutine, so
// results come at once and are the same on every run.
//
// Make a [Driver] with [New], write input with [Pipe], and look at the outcome
// with [Read], [Rows], [Entries] and [Driver.Counts].
//
// Event time moves with the records, and a window is emitted once every input
// partition has passed its end. The wall clock moves only by
// [Driver.AdvanceClock], so a partition that gets no records holds windows open
// until that makes it idle, or until [Driver.Finish].
//
// To test against the Kafka protocol itself, see package kappatest/broker.
package kappatest
