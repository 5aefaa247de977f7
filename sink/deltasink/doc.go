// Package deltasink is a sink.Target that appends to a Delta Lake table in a directory, in S3 or in HDFS. Start with [New].
//
// # Why a reader sees each record once
//
// A Delta table is Parquet files and a log, which is a numbered series of commits. A file counts only once a commit has added
// it. A batch's commit adds its files and sets its position, in the action that Delta has for an application's transactions.
// It is created under the next number, if that is free. If another writer has taken that, the sink reads what that has
// committed, and tries the next, unless the position has moved or the table no longer suits its rows.
//
// Other writers' checkpoints keep the position, and compaction does not touch it. The files of a commit that was never made
// stay in the directory, where no reader looks at them, until VACUUM removes them.
package deltasink
