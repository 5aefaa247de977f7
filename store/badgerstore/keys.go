package badgerstore

import (
	"encoding/binary"
	"hash/crc32"
)

// Every key is an 8-byte big-endian shard id, a tag and a suffix. Id 0 is the
// catalog.
//
//	id  tag  suffix    value
//	0   'f'            the format version
//	0   'n'            the highest id given out
//	0   's'  name      the shard's id, then its checkpoint
//	0   'd'  id        of a dropped shard: the key from which entries remain
//	0   'p'  id        of a swept shard, whose tables may remain: 1
//	0   'v'            nothing; every transaction writes it
//	id  'e'  user key  user value
//
// The tag lets a shard's upper bound, id and tag+1, begin with the id too.
// Badger hides whatever lies outside an iterator's prefix, so a reverse scan
// could not otherwise both use a prefix and start at the end.
const (
	formatVersion = 1

	catalogID = 0

	tagFormat  = 'f'
	tagLastID  = 'n'
	tagShard   = 's'
	tagDropped = 'd'
	tagSwept   = 'p'
	tagStamp   = 'v'
	tagEntry   = 'e'

	idSize     = 8
	prefixSize = idSize + 1
)

var stampKey = makeKey(catalogID, tagStamp, "")

func appendKey[S string | []byte](dst []byte, id uint64, tag byte, suffix S) []byte {
	return append(append(binary.BigEndian.AppendUint64(dst, id), tag), suffix...)
}

func makeKey[S string | []byte](id uint64, tag byte, suffix S) []byte {
	return appendKey(make([]byte, 0, prefixSize+len(suffix)), id, tag, suffix)
}

// endOf returns a bound above every key with the id and tag.
func endOf(id uint64, tag byte) []byte { return makeKey(id, tag+1, "") }

func encodeID(id uint64) []byte { return binary.BigEndian.AppendUint64(nil, id) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum goes in the spare byte that Badger keeps with each entry. Badger's
// own block checksums cost more, and turn damage into "not found".
func checksum(key, value []byte) byte {
	return byte(crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value))
}
