package kinesissource

import (
	"bytes"
	"crypto/md5"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/source"
)

// packedMagic begins a record in which the Kinesis Producer Library has packed several. A Protobuf message
// follows, and then its MD5. Field 1 of that lists the keys, and field 3 the records: each has a key's index in 1, and its data in 3.
const packedMagic = "\xf3\x89\x9a\xc2"

// unpack returns the records that one stands for.
func unpack(key string, data []byte) (records []source.Record[string, []byte]) {
	add := func(key string, data []byte) {
		records = append(records, source.Record[string, []byte]{Record: processor.Record[string, []byte]{Key: key, Value: data}})
	}
	message, packed := bytes.CutPrefix(data, []byte(packedMagic))
	end := len(message) - md5.Size
	if !packed || end < 0 || md5.Sum(message[:end]) != [md5.Size]byte(message[end:]) {
		add(key, data)
		return records
	}
	fields, _, ok := fieldsOf(message[:end])
	for _, encoded := range fields[3] {
		inner, numbers, whole := fieldsOf(encoded)
		if ok = ok && whole && len(inner[3]) == 1 && numbers[1] < uint64(len(fields[1])); ok {
			add(string(fields[1][numbers[1]]), inner[3][0])
		}
	}
	if !ok || len(records) == 0 {
		return []source.Record[string, []byte]{{Fault: errors.New("it has the mark of the Kinesis Producer Library, and cannot be unpacked")}}
	}
	return records
}

// fieldsOf returns a message's bytes and its integers, by field.
func fieldsOf(message []byte) (_ map[protowire.Number][][]byte, _ map[protowire.Number]uint64, ok bool) {
	texts, numbers := map[protowire.Number][][]byte{}, map[protowire.Number]uint64{}
	for len(message) > 0 {
		field, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, nil, false
		}
		_, _, tag := protowire.ConsumeTag(message)
		switch kind {
		case protowire.BytesType:
			text, _ := protowire.ConsumeBytes(message[tag:])
			texts[field] = append(texts[field], text)
		case protowire.VarintType:
			numbers[field], _ = protowire.ConsumeVarint(message[tag:])
		default:
		}
		message = message[size:]
	}
	return texts, numbers, true
}
