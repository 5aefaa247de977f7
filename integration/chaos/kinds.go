//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// errMissed says that a fault found nothing to act on. It is not counted, and another is drawn.
var errMissed = errors.New("missed")

// kind is a way to break an instance or the brokers. Apart from scaling, it leaves them
// running and reachable.
type kind struct {
	name    string
	inflict func(*fault, context.Context) error
	// A fault of the brokers or of the whole application has no victim. One that is alone overlaps with no other.
	brokers, whole, alone bool
}

var (
	scaleUp    = &kind{name: "scale-up", inflict: (*fault).join}
	scaleDown  = &kind{name: "scale-down", inflict: (*fault).leave}
	brokerKill = &kind{name: "broker-kill", inflict: (*fault).killBroker, brokers: true}

	kinds = []*kind{
		{name: "kill", inflict: (*fault).kill},
		{name: "kill-late", inflict: (*fault).killForLong},
		{name: "stop", inflict: (*fault).stop},
		{name: "freeze-short", inflict: (*fault).freezeBriefly},
		{name: "freeze-long", inflict: (*fault).freezeForLong},
		{name: "wipe", inflict: (*fault).wipe},
		{name: "damage", inflict: (*fault).damage},
		scaleUp, scaleDown,
		{name: "cut", inflict: (*fault).cut},
		{name: "black-hole", inflict: (*fault).blackHole},
		{name: "delay", inflict: (*fault).delay},
		{name: "lost-answer", inflict: (*fault).loseAnswer},
		{name: "late-request", inflict: (*fault).holdRequest},
		{name: "zombie", inflict: (*fault).zombie},
		{name: "growth", inflict: (*fault).grow, whole: true},
		{name: "rescale", inflict: (*fault).rescale, whole: true, alone: true},
		brokerKill,
		{name: "broker-roll", inflict: (*fault).rollBrokers, brokers: true},
		{name: "broker-outage", inflict: (*fault).outage, brokers: true},
	}
)

func names(kinds []*kind) []string {
	var all []string
	for _, k := range kinds {
		all = append(all, k.name)
	}
	return all
}

func parseKinds(list string) ([]*kind, error) {
	var chosen []*kind
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(names(kinds), name)
		if i < 0 {
			return nil, fmt.Errorf("there is no kind %q", name)
		}
		chosen = append(chosen, kinds[i])
	}
	return chosen, nil
}

// fault is one occurrence of a kind.
type fault struct {
	*run
	random *rand.Rand
	// victim is nil unless the fault is of one instance.
	victim *instance
	// say logs what the fault has chosen to do.
	say func(format string, args ...any)
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return (least + time.Duration(random.Int64N(int64(most-least)))).Round(time.Millisecond)
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }
