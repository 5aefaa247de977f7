//go:build unix

package kinesissource

import (
	"context"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/sinktest"
	"github.com/kappa/kappa/internal/testing/sourcetest"
	"github.com/kappa/kappa/source"
)

type record = source.Record[string, []byte]

func newClient() *kinesis.Client {
	return kinesis.New(kinesis.Options{
		Region: "us-east-1", BaseEndpoint: new(os.Getenv("KAPPA_KINESIS")),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	})
}

// stream is one on the server.
type stream struct {
	*kinesis.Client
	t    *testing.T
	name *string
}

func createStream(t *testing.T, name string, shards int32) stream {
	sinktest.Server(t, "KAPPA_KINESIS", "scripts/kinesis start")
	s := stream{newClient(), t, &name}
	_, err := s.CreateStream(t.Context(), &kinesis.CreateStreamInput{StreamName: s.name, ShardCount: &shards})
	require.NoError(t, err)
	s.openShards()
	return s
}

// openShards waits until the stream is active, and returns them in the order of their keys.
func (s stream) openShards() (open []types.Shard) {
	apptest.Await(s.t, "the stream is active", func() bool {
		out, err := s.DescribeStream(s.t.Context(), &kinesis.DescribeStreamInput{StreamName: s.name, Limit: new(int32(1000))})
		require.NoError(s.t, err)
		open = slices.DeleteFunc(out.StreamDescription.Shards, func(s types.Shard) bool { return s.SequenceNumberRange.EndingSequenceNumber != nil })
		return out.StreamDescription.StreamStatus == types.StreamStatusActive
	})
	slices.SortFunc(open, func(a, b types.Shard) int {
		return hashKey(a.HashKeyRange.StartingHashKey).Cmp(hashKey(b.HashKeyRange.StartingHashKey))
	})
	return open
}

func hashKey(text *string) *big.Int {
	n, _ := new(big.Int).SetString(*text, 10)
	return n
}

func (s stream) put(key string, data []byte) {
	_, err := s.PutRecord(s.t.Context(), &kinesis.PutRecordInput{StreamName: s.name, PartitionKey: &key, Data: data})
	require.NoError(s.t, err)
}

func (s stream) putAll(items []sourcetest.Item) {
	for some := range slices.Chunk(items, 500) {
		in := &kinesis.PutRecordsInput{StreamName: s.name}
		for _, i := range some {
			in.Records = append(in.Records, types.PutRecordsRequestEntry{PartitionKey: &i.Key, Data: i.Value()})
		}
		out, err := s.PutRecords(s.t.Context(), in)
		require.NoError(s.t, err)
		require.Zero(s.t, aws.ToInt32(out.FailedRecordCount))
	}
}

// reshard splits the first shard, or merges the last two.
func (s stream) reshard(split bool) {
	var err error
	if open := s.openShards(); split {
		middle := hashKey(open[0].HashKeyRange.EndingHashKey)
		_, err = s.SplitShard(s.t.Context(), &kinesis.SplitShardInput{StreamName: s.name, ShardToSplit: open[0].ShardId, NewStartingHashKey: new(middle.Rsh(middle, 1).String())})
	} else {
		_, err = s.MergeShards(s.t.Context(), &kinesis.MergeShardsInput{StreamName: s.name, ShardToMerge: open[len(open)-2].ShardId, AdjacentShardToMerge: open[len(open)-1].ShardId})
	}
	require.NoError(s.t, err)
	s.openShards()
}

var kinds = map[string]sourcetest.Kind{"Kinesis": {
	// Each share has a split or a merge in its middle.
	Prepare: func(t *testing.T, spec sourcetest.Spec) func(int, []sourcetest.Item) {
		s := createStream(t, spec.ID, 2)
		return func(share int, items []sourcetest.Item) {
			s.putAll(items[:len(items)/2])
			s.reshard(share%2 == 0)
			s.putAll(items[len(items)/2:])
		}
	},
	Open: func(spec sourcetest.Spec) (source.Origin[string, []byte], error) {
		return New(newClient(), Config{Stream: spec.ID, Poll: 200 * time.Millisecond})
	},
}}

func TestMain(m *testing.M) { sourcetest.Main(m, kinds) }

func TestFaults(t *testing.T) { sourcetest.Run(t, kinds) }

// pack makes a record as the Kinesis Producer Library does, with each value as its own key.
func pack(values ...string) []byte {
	var message []byte
	for i, v := range values {
		inner := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(i))
		inner = protowire.AppendString(protowire.AppendTag(inner, 3, protowire.BytesType), v)
		message = protowire.AppendString(protowire.AppendTag(message, 1, protowire.BytesType), v)
		message = protowire.AppendBytes(protowire.AppendTag(message, 3, protowire.BytesType), inner)
	}
	sum := md5.Sum(message)
	return slices.Concat([]byte(packedMagic), message, sum[:])
}

func TestReadingGoesOnWithinAPackedRecordAndNoticesExpiry(t *testing.T) {
	s := createStream(t, kafkatest.Name(t, "packed"), 1)
	s.put("a", []byte("a"))
	s.put("outer", pack("b", "c", "d"))
	s.put("e", []byte("e"))
	origin, err := New(s.Client, Config{Stream: *s.name})
	require.NoError(t, err)
	errEnough := errors.New("enough")
	read := func(position string) (text string, positions []string, _ error) {
		err := origin.Read(t.Context(), *s.openShards()[0].ShardId, position, func(r record) error {
			if r.CaughtUp {
				return errEnough
			}
			text, positions = text+r.Key+string(r.Value), append(positions, r.Position)
			return r.Fault
		})
		return text, positions, err
	}
	all, positions, err := read("")
	require.ErrorIs(t, err, errEnough)
	require.Equal(t, "aabbccddee", all)
	for i, position := range positions {
		rest, _, _ := read(position)
		assert.Equal(t, all[2*i+2:], rest)
	}

	var at position
	require.NoError(t, json.Unmarshal([]byte(positions[0]), &at))
	longAgo := time.Now().Add(-25 * time.Hour).Unix()
	_, _, err = read(fmt.Sprintf(`{"created":%d,"since":%d}`, at.Created, longAgo))
	require.ErrorIs(t, err, kappa.ErrInputLost)
	_, _, err = read(fmt.Sprintf(`{"created":%d,"sequence":%q,"since":%d}`, at.Created, at.Sequence, longAgo))
	require.ErrorIs(t, err, errEnough, "the last record that was read is still there")
	_, _, err = read(`{"created":1}`)
	require.ErrorContains(t, err, "created again")
}
