// Package kinesissource is a source.Origin for a stream of Amazon Kinesis Data Streams. Start with [New]. It is a
// module of its own, so that only its users depend on the AWS SDK.
package kinesissource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source"
)

// Config says which stream is read.
type Config struct {
	// Stream is its name or its ARN.
	Stream string
	// Poll is the pause after a shard had nothing more. A shard allows five requests a second, by all its readers together. Default 1 s.
	Poll time.Duration
}

// New returns the origin of a stream's records, from the oldest that it has. It makes no request. The client needs
// DescribeStreamSummary, ListShards, GetShardIterator and GetRecords.
//
// A record's key is its partition key, and its time that of its arrival. The records that the Kinesis Producer Library has
// packed into one are unpacked. Each shard is a split, and begins only when those that it was split or merged from have ended. So each key's records
// stay in order.
func New(client *kinesis.Client, cfg Config) (source.Origin[string, []byte], error) {
	if client == nil || cfg.Stream == "" || cfg.Poll < 0 {
		return nil, errors.New("kinesissource: give a client and Config.Stream, and no negative Config.Poll")
	}
	o := &origin{client: client, poll: cmp.Or(cfg.Poll, time.Second), name: &cfg.Stream}
	if strings.HasPrefix(cfg.Stream, "arn:") {
		o.name, o.arn = nil, &cfg.Stream
	}
	return o, nil
}

type origin struct {
	client *kinesis.Client
	// One of these is nil.
	name, arn *string
	poll      time.Duration
}

// callTimeout bounds a request with the SDK's retries, which by default may hang for ever.
const callTimeout = time.Minute

// call has every failure tried again, unless the request itself is at fault.
func call[In, Out any](ctx context.Context, method func(context.Context, *In, ...func(*kinesis.Options)) (*Out, error), in *In) (*Out, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	out, err := method(ctx, in)
	if err != nil && !errors.As(err, new(*types.InvalidArgumentException)) {
		err = fmt.Errorf("%w: %w", serde.ErrTryAgain, err)
	}
	return out, err
}

func (o *origin) Splits(ctx context.Context) (splits []source.Split, _ error) {
	for in := (&kinesis.ListShardsInput{StreamName: o.name, StreamARN: o.arn}); ; {
		page, err := call(ctx, o.client.ListShards, in)
		if errors.As(err, new(*types.ResourceNotFoundException)) {
			return nil, fmt.Errorf("there is no stream %s; check its name, the region and the account", *cmp.Or(o.name, o.arn))
		}
		if err != nil {
			return nil, err
		}
		for _, shard := range page.Shards {
			splits = append(splits, source.Split{
				Name: aws.ToString(shard.ShardId), After: []string{aws.ToString(shard.ParentShardId), aws.ToString(shard.AdjacentParentShardId)},
			})
		}
		if page.NextToken == nil {
			return splits, nil
		}
		// A token stands in the place of the stream's name.
		in = &kinesis.ListShardsInput{NextToken: page.NextToken, StreamARN: o.arn}
	}
}
