// Package admin works on kappa applications from outside: it lists and describes them, waits
// for them, resets, rescales and deletes them, and moves state in from Kafka Streams or goka. While they run,
// it reads, repairs and erases their state, pauses them, and has them skip records or take dead letters back. It needs
// none of an application's code, since instances keep a description of their topology in Kafka.
// The kappa command is built on it.
//
// Begin with [Connect]. Whatever destroys something has two calls: one returns a plan and
// changes nothing, and the other carries that plan out. If the second is interrupted, repeat it.
// After a reset, a rescale, a deletion or an import, the application refuses to run until then.
//
// An application's ID is its Config.ID, followed by "-" and its Config.Version if it has one.
package admin
