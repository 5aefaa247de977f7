package control

import (
	"crypto/rand"
	"strings"
)

// Start says where an application begins in a topic's partitions that have no offset.
//
// Instances that start together each write one, under keys of their own, and all adopt
// whichever comes first in the log.
type Start struct {
	// Topic is a checksum of the topic's id, or 0 if the brokers gave none.
	Topic uint32 `json:"topic"`
	// First has the first offset that each partition held, and At where the source chose to begin.
	First []int64 `json:"first"`
	At    []int64 `json:"at"`
}

// topicPrefix begins the keys of a topic's starts and of [MarkRead].
func topicPrefix(topic string) string { return ReadPrefix + topic + "/" }

func startPrefix(topic string) string { return topicPrefix(topic) + "start/" }

// Record returns the start as it is stored, under a new key.
func (s *Start) Record(topic string) Record { return encode(startPrefix(topic)+rand.Text(), s) }

// Start returns the start in the topic that has the given checksum, or nil. remade says that
// there are only starts in earlier topics of its name.
func (l Log) Start(topic string, checksum uint32) (start *Start, remade bool, err error) {
	prefix := startPrefix(topic)
	for _, r := range l {
		if !strings.HasPrefix(r.Key, prefix) {
			continue
		}
		if start, err = decode[Start](r.Key, r.Value); err != nil || start.Topic == checksum || start.Topic == 0 || checksum == 0 {
			return start, false, err
		}
		remade = true
	}
	return nil, remade, nil
}

// Forget returns the records that delete all that the log says of reading a topic.
func (l Log) Forget(topic string) []Record { return l.Deletes(topicPrefix(topic)) }
