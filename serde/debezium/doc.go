// Package debezium reads the topics in which Debezium reports the changes of a database's tables.
//
// With [Key] and [Row], such a topic is a table like any other: a snapshot, an insert or an update sets its key's row, and
// a delete removes it. [Changes] gives the events themselves. The format is [JSON] or avroserde.Debezium.
//
// # Columns
//
// A row is a struct. A field takes the column that its "json" tag names, or else the one of its own name, whatever
// its case and underscores. Other columns are passed over. A record is bad if a field cannot hold its value exactly.
// A float holds a number if it gives all its digits back, as a float64 does with up to 15.
//
//	NULL, or a column that earlier rows lack   a pointer
//	date, timestamp                            time.Time, in UTC if the column has no zone
//	time, interval                             time.Duration
//	numeric                                    json.Number, *big.Rat, string, float64, or an encoding.TextUnmarshaler
//	json                                       string, json.RawMessage, or a type to decode it into
//	bytes, array                               []byte, a slice
//
// JSON without schemas does not say what a number counts, or where a decimal's point is. A "debezium" tag then has to:
// "date", "millis", "micros" or "nanos", "scale=2", or "json". With a scale, an integer field gets the digits, such as cents.
//
// In stores and repartitions, keys and rows are kept as serde.JSON keeps them. What these serdes write to a
// topic of yours only they can read, which serves for tests. Write outputs with another serde.
package debezium
