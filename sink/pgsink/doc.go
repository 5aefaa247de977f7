// Package pgsink is a sink.Target for PostgreSQL: a batch's rows and its position are one
// transaction. It is built on pgx, which only programs that import it link. Start with [New].
//
// Positions are rows of the table kappa_positions, in the same schema. It is created if it is missing.
//
// # Frozen instances
//
// An instance that freezes in a transaction keeps its locks. Each transaction therefore
// has the server end it once it has been idle for sink.Options.Timeout. That misses a client
// which froze while sending, so each also holds an advisory lock for its partition. A successor
// that finds this lock held for longer than the timeout ends the holder's session, as
// PostgreSQL allows to the same role.
package pgsink
