// Package badgerstore keeps state on local disk in Badger. It is kappa's
// default [store.Backend]; [New] changes its settings.
//
// # Layout
//
// A Badger database costs megabytes and a dozen goroutines, so an instance's shards
// share a small pool of them. The first is opened by the first write. A database
// that goes unused for 15 s is closed, and opened again on demand, so that a quiet
// application pays for neither its polling nor its memtables.
//
// An entry costs Badger several microseconds, whatever its size. So each write's rows
// are packed, in order, into a run of 4 KiB pages, which go to Badger's value log and
// are never changed. A shard is one more entry, which lists its runs and holds its
// checkpoint. Runs are merged in the background, to keep them few and to get rid of
// overwritten and deleted rows. Each has Bloom filters, so an absent key seldom costs
// a read.
//
// # Crashes and damage
//
// Every transaction is synced, and a shard's entry goes in the last one of a write
// or a merge, so a checkpoint is never ahead of its data, even after a power cut.
// Pages that no shard lists are deleted at the next start.
//
// A start checks that every listed page is there and matches its checksum, and a read
// checks its page. So whatever Badger loses, as version 4.9 can without a word when a
// compaction is short of descriptors, is either found as damage or leaves a shard at
// an earlier checkpoint. It never reads as a row that is absent or out of date.
//
// Everything here can be restored from the changelogs. So a database is deleted,
// with a warning, when two attempts in a row to verify and open it fail or end
// the process, or when it is opened after an error that wraps [store.ErrDamaged].
// An attempt that fails for want of space, descriptors, memory or permission does
// not count.
//
// A directory that is deleted while its database is open counts as damage, and so does a
// value log or memtable log that is cut short.
//
// # Disk and descriptors
//
// Old rows stay until a merge, which writes its run before it deletes the others, and
// deleted pages stay until their value log is collected. Both happen within seconds of
// being due. Allow three times the state, and 500 MB.
//
// Badger writes through memory maps, so a full disk ends the process with SIGBUS.
// Each of its value logs, which hold 8 MiB, and of its few tables takes a file descriptor
// and a mapping. So a database is not opened, or is closed and fails every call, when
//
//   - the disk has less free than [Config.MinFreeSpace] plus what compactions may
//     need, which at the default budget grows with the state from 20 to 48 MiB;
//   - the process has fewer than 128 descriptors to spare for each database; or
//   - its files take nine tenths of vm.max_map_count.
//
// The error gives the figures and the fix, and the state is kept. Space is checked
// before each transaction and five times a second, and the others once a second, on
// Linux, macOS and FreeBSD. Windows has only its space checked.
//
// # Limits
//
// Something else that uses up the spare space between two checks can still cause
// SIGBUS, and descriptors that run out in the middle of an open can end the process.
// So can a table that is cut short while it is open, or a log that is cut short in the middle
// of a write; the next start finds the damage, and restores. A database in which a read has met a
// shortened file keeps its descriptors and its disk space until the process ends.
// A crash can strand the 2 MiB of one transaction in a value log, and a power cut during
// a compaction can lose Badger's count of the pages that it deleted. Their space then
// comes back only with that of their neighbours.
//
// The memory given to the backend is a target. Three eighths are for filters, which is
// enough for 15 million small rows at the default budget; beyond that, they are read from disk.
// Another eighth is for pages that are often read. Besides, about a thousandth of the
// state stays in memory, and more if long keys differ only near their ends.
package badgerstore
