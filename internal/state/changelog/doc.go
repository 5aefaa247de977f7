// Package changelog mirrors a store to its compacted topic, and keeps the local
// copy of that topic, a [Replica].
//
// # The changelog is the truth
//
// A commit's changes go to the changelog inside its transaction. Only once that
// has committed are they given to the replica, which merges several commits in
// memory and writes them to the backend later, followed by a checkpoint: the
// changelog offset that they reach. So the backend never holds anything
// uncommitted, and a crash costs the changelog's tail, never a rebuild. The
// backend may be ahead of its checkpoint, which is harmless: reading the tail
// sets those keys again.
//
// If the task's cache is too small for its rows, the replica also keeps those that
// have been written, as far as [Trim] leaves room. They take a fraction of the memory there.
//
// # When local state is not trusted
//
// A replica is dropped and rebuilt whenever its checkpoint cannot be shown to be a
// point in this changelog from which the tail gives the whole truth: it is
// unreadable; it is of another lineage, so the application was reset; it lies
// outside the log; or it is so old that compaction may have removed tombstones
// that it has not seen, or becomes so while it is restored.
//
// # Snapshots
//
// A snapshot is a shard's checkpoint and then its rows, read in pages while writes go
// on. Each row is committed and no older than the checkpoint, so the snapshot is just a
// backend that is ahead of its checkpoint, and the same doubts apply to it. That holds
// whoever took it: a zombie's is old, but never wrong.
//
// # Format
//
// A record's key and value are the row's, and a delete is a null. Its timestamp is
// the row's time. Brokers refuse times that are negative or in the future, so such
// a row is stamped with the present and carries its time in a header. Changelogs
// are compacted and never expire: a row leaves only by its tombstone.
package changelog
