// Package ktable holds [Table]: the latest value of each key, read from a topic with [From] or
// made by an aggregation in package kstream. [Versioned] is a table with a past, and [Global] one
// that every instance has whole.
//
// Unlike a stream, a table has deletes. An aggregation passes on each key's change once per commit,
// so the last value of a key is certain and the values on the way to it are not. kstream.FromTable
// and kstream.Changes lead back to a stream, and joins with a stream are in that package too.
//
// A table's functions must be pure, as they run again for old values and for lookups. A panic in
// one stops the application, since skipping a change would leave what follows wrong.
package ktable
