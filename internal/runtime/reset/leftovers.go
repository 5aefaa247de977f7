package reset

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/task/request"
)

// DeleteBackfills deletes the groups and the topics that an application's backfills have had for themselves. With
// keep, it spares one that is under way.
func DeleteBackfills(ctx context.Context, client *kafka.Client, app string, keep bool) error {
	all, err := client.ListTopics(ctx)
	if err != nil {
		return err
	}
	named, byID := regexp.MustCompile(`^(`+regexp.QuoteMeta(app)+`-backfill-[0-9a-f]{8})-`), map[string][]string{}
	for topic := range all {
		if match := named.FindStringSubmatch(topic); match != nil {
			byID[match[1]] = append(byID[match[1]], topic)
		}
	}
	if keep && len(byID) > 0 {
		// It is read second, since a backfill is described before it has topics.
		log, err := control.Read(ctx, client, app)
		m, _ := log.Manifest()
		if m == nil {
			return err
		}
		if m.Backfill != nil {
			delete(byID, m.Backfill.ID)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		// The topics go last, since the group is found by them.
		if err := client.DeleteGroup(ctx, id); err != nil && !errors.Is(err, kafka.ErrNotAuthorized) {
			return err
		}
		if err := client.DeleteTopicsEverywhere(ctx, byID[id]); err != nil {
			return err
		}
	}
	return nil
}

// DeleteUnlisted deletes the topics of an application that its description does not list.
func DeleteUnlisted(ctx context.Context, client *kafka.Client, m *manifest.Manifest) error {
	if m.Backfills > 0 {
		if err := DeleteBackfills(ctx, client, m.App, false); err != nil {
			return err
		}
	}
	parts, err := client.Partitions(ctx, request.Topic(m.App))
	if len(parts) == 0 {
		return err
	}
	return client.DeleteTopicsEverywhere(ctx, []string{request.Topic(m.App)})
}

// LetterEnds returns where the application's dead letters and the records that it has set aside end.
func LetterEnds(ctx context.Context, client *kafka.Client, m *manifest.Manifest) (ends []*control.Redriven, _ error) {
	found, err := client.DescribeTopics(ctx, m.LetterTopics())
	if err != nil {
		return nil, err
	}
	for _, topic := range slices.Sorted(maps.Keys(found)) {
		parts := wire.Partitions(topic, found[topic].Partitions)
		highs, err := client.HighWatermarks(ctx, parts)
		if err != nil {
			return nil, err
		}
		for _, p := range parts {
			ends = append(ends, &control.Redriven{Topic: topic, Index: p.Index, Fingerprint: topics.Fingerprint(found[topic]), Next: highs[p]})
		}
	}
	return ends, nil
}
