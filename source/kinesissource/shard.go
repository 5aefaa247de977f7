package kinesissource

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/source"
)

const (
	// leastPause keeps a reader within a shard's five requests a second.
	leastPause = 200 * time.Millisecond
	// renewEvery is how often the position of a quiet shard is written again.
	renewEvery = 10 * time.Minute
	// skew allows for records that were on their way, and for the clocks' difference.
	skew = time.Minute
)

// position is how far a shard has been read.
type position struct {
	// Created tells the stream from an earlier one of its name, and is in Unix seconds.
	Created int64 `json:"created"`
	// Sequence is the number of the last record, if there was one. Part counts what has been read of that, if there is more.
	Sequence string `json:"sequence,omitempty"`
	Part     int    `json:"part,omitempty"`
	// Since is a time, in Unix seconds, before which nothing unread has arrived. Kinesis passes over expired records without a word.
	Since int64 `json:"since"`
}

// reader reads one shard.
type reader struct {
	*origin
	shard     string
	at        position
	retention time.Duration
	emit      func(source.Record[string, []byte]) error
}

func (r *reader) report(record source.Record[string, []byte]) error {
	text, _ := json.Marshal(r.at) // strings and numbers cannot fail
	record.Position = string(text)
	return r.emit(record)
}

func (o *origin) Read(ctx context.Context, shard, stored string, emit func(source.Record[string, []byte]) error) error {
	described, err := call(ctx, o.client.DescribeStreamSummary, &kinesis.DescribeStreamSummaryInput{StreamName: o.name, StreamARN: o.arn})
	if err != nil {
		return err
	}
	summary := cmp.Or(described.StreamDescriptionSummary, &types.StreamDescriptionSummary{})
	created := aws.ToTime(summary.StreamCreationTimestamp).Unix()
	r := reader{origin: o, shard: shard, at: position{Created: created}, retention: time.Duration(aws.ToInt32(summary.RetentionPeriodHours)) * time.Hour, emit: emit}
	if stored != "" {
		if err := json.Unmarshal([]byte(stored), &r.at); err != nil || r.at.Created != created {
			return fmt.Errorf("the position %s is not in this stream, which may have been created again; a new Options.Name reads it from its beginning", stored)
		}
	}
	in := &kinesis.GetShardIteratorInput{StreamName: o.name, StreamARN: o.arn, ShardId: &shard, ShardIteratorType: types.ShardIteratorTypeTrimHorizon}
	if r.at.Sequence != "" {
		in.ShardIteratorType, in.StartingSequenceNumber = types.ShardIteratorTypeAtSequenceNumber, new(r.at.Sequence)
	}
	start, err := call(ctx, o.client.GetShardIterator, in)
	if err != nil {
		return err
	}
	return r.follow(ctx, start.ShardIterator)
}

// follow returns nil at the end of a shard that has been split or merged. An iterator that has expired is tried again, with a new one.
func (r *reader) follow(ctx context.Context, iterator *string) error {
	for reported := false; iterator != nil; {
		asked := time.Now()
		page, err := call(ctx, r.client.GetRecords, &kinesis.GetRecordsInput{ShardIterator: iterator, StreamARN: r.arn})
		if err == nil {
			err = r.take(page.Records, asked)
		}
		if err != nil {
			return err
		}
		// An empty page does not by itself mean that there is no more.
		iterator = page.NextShardIterator
		pause, caughtUp := leastPause, iterator != nil && len(page.Records) == 0 && aws.ToInt64(page.MillisBehindLatest) == 0
		if reported = reported && len(page.Records) == 0; caughtUp {
			pause = r.poll
			if now := asked.Add(-skew).Unix(); !reported || now-r.at.Since > int64(renewEvery.Seconds()) {
				r.at.Since, reported = max(r.at.Since, now), true
				if err := r.report(source.Record[string, []byte]{Absent: true, CaughtUp: true}); err != nil {
					return err
				}
			}
		}
		select {
		case <-time.After(time.Until(asked.Add(pause))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (r *reader) take(records []types.Record, asked time.Time) error {
	// If the last record that was read is still there, so are all after it.
	intact := len(records) > 0 && aws.ToString(records[0].SequenceNumber) == r.at.Sequence
	if oldest := asked.Add(-r.retention).Unix(); r.at.Since != 0 && r.at.Since < oldest && !intact {
		lost := fmt.Errorf("%w: the shard had been read up to %s, and the stream keeps records for %v", kappa.ErrInputLost, time.Unix(r.at.Since, 0).UTC().Format(time.RFC3339), r.retention)
		r.at.Since = 0
		if err := r.report(source.Record[string, []byte]{Fault: lost}); err != nil {
			return err
		}
	}
	for _, record := range records {
		sequence, arrived, first := aws.ToString(record.SequenceNumber), aws.ToTime(record.ApproximateArrivalTimestamp), 0
		if sequence == r.at.Sequence {
			if first = r.at.Part; first == 0 {
				continue
			}
		}
		parts := unpack(aws.ToString(record.PartitionKey), record.Data)
		r.at.Sequence, r.at.Since = sequence, max(r.at.Since, arrived.Unix())
		for i := first; i < len(parts); i++ {
			r.at.Part, parts[i].Time = (i+1)%len(parts), arrived
			if err := r.report(parts[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
