// Package badgerstore keeps state on local disk in Badger. It is kappa's
// default [store.Backend]; [New] changes its options.
//
// # Layout
//
// A Badger database costs tens of megabytes and a dozen goroutines, so an
// instance's shards share a small pool of them. The first is opened by the
// first write. A shard's keys begin with an id that is never used again, which
// makes dropping a shard one small write; its entries are then deleted in the
// background, across restarts if need be. Badger's DropPrefix is not used,
// because it fails every other write while it runs.
//
// A database that goes unused for 15 s is closed, and opened again on demand, so that a quiet
// application pays for neither its polling nor its memtables.
//
// # Crashes and damage
//
// Every transaction is synced, and a write's checkpoint goes in its last one,
// so a checkpoint is never ahead of its data, even after a power cut.
//
// Everything here can be restored from the changelogs. So a database is deleted,
// with a warning, when two attempts in a row to verify and open it fail or end
// the process, or at the start after a read has found it damaged.
//
// # Limits
//
// The memory given to the backend is a target. Badger does not bound what a
// compaction takes, which under heavy writes can briefly be three times that.
//
// Leave disk space and file descriptors to spare. Badger writes through memory
// maps, so a full disk ends the process with SIGBUS. And Badger 4.9 does not
// report a compaction that fails to create its output: if the process has run
// out of file descriptors, entries may be missing, and the state directory
// should be deleted before the next start.
package badgerstore
