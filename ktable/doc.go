// Package ktable holds [Table]: the latest value of each key, as aggregations in
// package kstream produce it.
//
// Unlike a stream, a table has deletes. It passes on each key's change once per
// commit, so the last value of a key is certain and the values on the way to it
// are not. kstream.FromTable and kstream.Changes lead back to a stream.
package ktable
