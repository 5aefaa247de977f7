package appsim

import (
	"context"
	"errors"
	"hash/crc32"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kappa/kappa/internal/testing/appsim/job"
)

const brokers = 3

// addresses are on the virtual network alone.
var addresses = []string{"localhost:1", "localhost:2", "localhost:3"}

// cluster is kfake, with a way to write and read it that no fault touches and that shares no code with kappa.
type cluster struct {
	*kfake.Cluster
	conns [brokers]net.Conn
}

func startCluster(virtual *kfake.VirtualNetwork) (*cluster, error) {
	fake, err := kfake.NewCluster(
		kfake.Ports(1, 2, 3), kfake.ListenFn(virtual.Listen), kfake.GroupMinSessionTimeout(time.Second),
		// Unlike Kafka's, kfake's cleaner drops committed values for uncommitted ones, and expires compacted topics.
		kfake.BrokerConfigs(map[string]string{"log.cleaner.backoff.ms": "86400000000", "log.retention.ms": "-1"}),
	)
	if err != nil {
		return nil, err
	}
	c := &cluster{Cluster: fake}
	c.guard()
	for b, addr := range addresses {
		if c.conns[b], err = virtual.DialContext(context.Background(), "tcp", addr); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// guard makes up for ways in which kfake differs from Kafka.
func (c *cluster) guard() {
	// It takes part in a login although it has no SASL, which kappa takes for a wrong setting.
	c.ControlKey(kmsg.SASLHandshake.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		return &kmsg.SASLHandshakeResponse{Version: req.GetVersion(), ErrorCode: kerr.IllegalSaslState.Code}, nil, true
	})
	// It miscounts those who have joined if a member leaves, or joins again, while its SyncGroup waits.
	// The round then lasts until its timeout, which every join starts afresh. So that timeout is cut short.
	c.ControlKey(kmsg.JoinGroup.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		join := req.(*kmsg.JoinGroupRequest)
		join.RebalanceTimeoutMillis = 2 * join.SessionTimeoutMillis
		return nil, nil, false
	})
}

func (c *cluster) close() {
	for _, conn := range c.conns {
		_ = conn.Close()
	}
	c.Close()
}

func (c *cluster) ask(broker int32, req kmsg.Request) (kmsg.Response, error) {
	if _, err := c.conns[broker].Write(new(kmsg.RequestFormatter).AppendRequest(nil, req, 0)); err != nil {
		return nil, err
	}
	answer, err := readFrame(c.conns[broker])
	if err != nil {
		return nil, err
	}
	resp := req.ResponseKind()
	return resp, resp.ReadFrom(answer[headerSize(resp):])
}

// grow gives a topic more partitions.
func (c *cluster) grow(topic string, to int32) (err error) {
	for broker := range int32(brokers) {
		resp, failure := c.ask(broker, &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: to}}})
		if failure != nil {
			return failure
		}
		if err = kerr.ErrorForCode(resp.(*kmsg.CreatePartitionsResponse).Topics[0].ErrorCode); !errors.Is(err, kerr.NotController) {
			break
		}
	}
	return err
}

// write appends records to a partition.
func (c *cluster) write(topic string, partition int32, records []kmsg.Record) error {
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		Magic: 2, LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)),
		FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, r := range records {
		r.OffsetDelta = int32(i)
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		batch.Records = r.AppendTo(batch.Records)
	}
	// The length leaves out the first 12 bytes, and the checksum the first 21.
	draft := batch.AppendTo(nil)
	batch.Length, batch.CRC = int32(len(draft)-12), int32(crc32.Checksum(draft[21:], crc32.MakeTable(crc32.Castagnoli)))
	resp, err := c.ask(c.LeaderFor(topic, partition), &kmsg.ProduceRequest{Version: 7, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch.AppendTo(nil)}},
	}}})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
}

// read returns the committed records of a topic's only partition from an offset on, and the offset after them.
func (c *cluster) read(topic string, from int64) (records []*kgo.Record, next int64, err error) {
	for info := c.PartitionInfo(topic, 0); from < info.LastStableOffset; {
		resp, err := c.ask(info.Leader, &kmsg.FetchRequest{Version: 6, ReplicaID: -1, MaxBytes: 1 << 24, IsolationLevel: 1, SessionEpoch: -1,
			Topics: []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{{
				FetchOffset: from, CurrentLeaderEpoch: -1, LastFetchedEpoch: -1, PartitionMaxBytes: 1 << 24,
			}}}},
		})
		if err != nil {
			return nil, 0, err
		}
		var part kgo.FetchPartition
		part, from = kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Topic: topic, Offset: from, IsolationLevel: kgo.ReadCommitted()},
			&resp.(*kmsg.FetchResponse).Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		if part.Err != nil {
			return nil, 0, part.Err
		}
		records = append(records, part.Records...)
	}
	return records, from, nil
}

// input is a partition that the application reads.
type input struct {
	topic     string
	partition int32
}

// offsets returns what the application has committed.
func (c *cluster) offsets() map[input]int64 {
	offsets := map[input]int64{}
	if info := c.GroupInfo(job.ID); info != nil {
		for topic, commits := range info.Commits {
			for partition, commit := range commits {
				offsets[input{topic, partition}] = commit.Offset
			}
		}
	}
	return offsets
}
