package main

import (
	"strings"
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// ranking is hashtags with their counts, highest first.
type ranking = []kstream.Pair[string, int64]

var (
	quarterHours = window.Tumbling(15 * time.Minute)
	// A ranking is about all hashtags, so its key is a window and nothing else.
	rankingKeys   = window.KeySerde(quarterHours, serde.Unit())
	rankingValues = serde.JSON[ranking]()

	// posts has each post's text, by author.
	posts    = topology.NewTopic("posts", serde.String(), serde.String()).WithDelay(time.Minute)
	rankings = topology.NewTopic("rankings", rankingKeys, rankingValues)
)

// trending finds the three most used hashtags of each quarter of an hour.
func trending() *topology.Topology {
	t := topology.New()
	tags := kstream.FlatMapValues(kstream.From(t, posts), hashtags).WithValueSerde(serde.String())
	byTag := kstream.GroupBy(tags, "by-tag", serde.String(), func(_, tag string) string { return tag })
	counts := byTag.Window(quarterHours).Count("uses")
	kstream.TopK(counts, "top", 3).To(rankings)
	return t
}

func hashtags(_, text string) (tags []string) {
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		if len(word) > 1 && word[0] == '#' {
			tags = append(tags, word)
		}
	}
	return tags
}
