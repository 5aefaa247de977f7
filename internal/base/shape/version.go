package shape

import "bytes"

// tag begins a value in one of kappa's own topics, if its type is not the first that they have held. The
// version's number follows in one byte. No text begins so, and it is longer than any number.
const tag = "\xffkappa\x00\xfev"

// MaxVersions is how many a type can have.
const MaxVersions = 256

// AppendVersion appends what goes before a value of the given version, counted from 0.
func AppendVersion(dst []byte, version int) []byte {
	if version == 0 {
		return dst
	}
	return append(append(dst, tag...), byte(version))
}

// CutVersion is the inverse of [AppendVersion].
func CutVersion(src []byte) (version int, value []byte) {
	if rest, ok := bytes.CutPrefix(src, []byte(tag)); ok && len(rest) > 0 {
		return int(rest[0]), rest[1:]
	}
	return 0, src
}
