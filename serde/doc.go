// Package serde turns keys and values into bytes and back. Read [Serde] first.
//
// [String], [Bytes], [Bool] and the numbers write the same bytes as the Java
// client's serializers, so their topics can be shared with programs in any
// language. [JSON] handles structs, [Unit] stands in for a key that is ignored,
// and [Nullable] lets nulls through. For another format, implement [Serde].
package serde
