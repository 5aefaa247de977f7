// Package query reads an application's committed state while it runs: a key's value, a range of keys,
// or windows and sessions. Any instance answers for all of them. docs/queries.md is the guide.
//
// Declare what is to be read while building the topology, with [Table], [WindowedTable], [Global], [Store],
// [WindowStore] or [SessionStore]; no other store is served. Mount [Handler] at each instance's Config.Address. Then pass a
// [Client] to the methods of [KeyValues] and [Windows]: a [Local] one inside an instance, or a [Remote]
// one in another program, where [Named] and [NamedWindows] stand in for the topology.
//
// # What is seen
//
// A query sees only what has been committed, and never holds up a commit. A partition's share of a
// page is its state as one commit left it; other partitions and later pages may be further on. While
// a partition is being restored or handed over, a query waits, and then fails with [ErrNotReady]. It
// never takes that for a missing key.
//
// # Without the types
//
// [Client.Stores] lists the stores that can be read, and [Client.Lookup] finds a key that is given as
// text, on whichever instance has it, and answers in JSON.
package query
