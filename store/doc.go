// Package store declares the typed state of custom processors, and the
// byte-level [Backend] that all state rests on.
//
// A declaration such as [KeyValue] is a value, usually a package-level variable.
// Pass it to kstream.Process, and open it in the processor's constructor to get
// that task's part of it. Processors that list the same declaration share it.
//
// Changes are visible at once to the task, and commit with its input and output.
// Values are copied on the way in and out, so changing one that was put or got does not
// change the store; [KeyValues.Update] changes one in place. Keys are ordered by their encoded bytes.
//
// An error from Get or Put about the key or value itself is the record's fault,
// and leaves the store as it was. Any other, and any in a scan, ends the task,
// whether or not the processor returns it. During a scan the store may be changed;
// as with a Go map, an entry added meanwhile may or may not be seen.
package store
