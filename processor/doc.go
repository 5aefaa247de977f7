// Package processor is what a custom operator sees: records, a context, and
// somewhere to forward its output. kstream.Process adds one to a topology.
//
// A processor is made once for each task, and is only ever called from that
// task's goroutine. Its stores and its output commit together with the input's
// offset. Anything else that it does may happen again after a failure, and
// anything that it keeps in variables is lost when the task moves.
//
// The package also describes what happens to records: [RecordError], [Action]
// and [Counts].
package processor
