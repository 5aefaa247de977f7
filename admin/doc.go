// Package admin works on kappa applications from outside: it lists and describes them, waits
// for them, resets, rescales and deletes them, and moves state in from Kafka Streams or goka. It needs
// none of an application's code, since instances keep a description of their topology in Kafka.
// The kappa command is built on it.
//
// Begin with [Connect]. Whatever destroys something has two calls: one returns a plan and
// changes nothing, and the other carries that plan out. If the second is interrupted, the
// application refuses to run until the operation has been repeated.
//
// An application's ID is its Config.ID, followed by "-" and its Config.Version if it has one.
package admin
