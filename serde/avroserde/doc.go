// Package avroserde reads and writes Avro's binary encoding: [Registered] with a schema registry, and
// [Plain] without.
//
// Go values map to Avro as in github.com/twmb/avro. A record is a struct with a field for each of its
// own, named by an `avro:"name"` tag. A union with null is a pointer, an enum a string, a timestamp a
// time.Time and a decimal a *big.Rat. A topology is refused if it would store a value of your own making
// with a field that the schema lacks. A time is kept in the schema's unit.
//
// A value that other programs would refuse or misread is not written to their topics: a string that
// is not UTF-8, a uuid or a time of day that is none, or a number too large for a float.
//
// A map's entries are written in the order of their keys, so equal values have equal bytes.
package avroserde
