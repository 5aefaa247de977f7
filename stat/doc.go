// Package stat has figures about a group's records, for kstream.Summarize: percentiles, distinct counts, the first and
// the last value, and the plain ones. [Several] keeps any number of them in one store.
//
// Each keeps a summary of the values. Summaries merge, so a stat works in sessions, in sliding windows, and with [Partial] in
// windows over windows. No result depends on the order of the records, and a replay gives the same one, estimates too.
package stat
