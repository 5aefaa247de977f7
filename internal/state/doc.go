// Package state is the write-back layer between operators and a backend.
//
// A [Store] is one changelog partition's worth of rows. It is divided into
// [Section]s, each a range of keys whose values have one Go type. Operators
// change decoded rows in place; [Store.Seal] encodes each changed row once per
// commit. Nothing here writes to the backend: the owner does that with the
// sealed changes once they are committed, and then calls [Store.Release].
//
// A row is in one of three places:
//
//	pinned  the backend may differ from it, so it stays in memory
//	clean   the backend agrees with it; it may be evicted
//	loose   the backend agrees with it, and only a caller holds it
//
// So a scan needs the cache and the backend and nothing between them, however
// far the background writer lags. A section that is never scanned goes further: it
// counts a [Replica] as the backend, and so unpins its rows as soon as they are committed.
//
// Each section also keeps a ceiling: the highest key that the backend may hold
// and the cache may lack. Above it a miss is an answer, and a scan needs no
// backend. A store that fits in memory has no ceiling, and one keyed by time
// works above its ceiling.
//
// Everything that shares a [Cache] belongs to one goroutine.
package state
