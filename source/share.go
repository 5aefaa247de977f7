package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/kappa/kappa/internal/kafka/group"
)

const shareVersion = 1

// share is a member's assignment. It names no splits, so that new ones need no rebalance: every member
// of a generation works out the same owner for each.
type share struct {
	Version int `json:"version"`
	// Topic is the leader's.
	Topic   string `json:"topic"`
	Index   int    `json:"index"`
	Members int    `json:"members"`

	memberID   string
	generation int32
}

// has reports whether a series is the member's. Those that differ in a last number go to the members in turn.
func (s share) has(series string) bool {
	stem := strings.TrimRight(series, "0123456789")
	number, _ := strconv.ParseUint(series[max(len(stem), len(series)-9):], 10, 32) // 0 without digits
	return (uint64(crc32.ChecksumIEEE([]byte(stem)))+number)%uint64(s.Members) == uint64(s.Index)
}

// Subscribe implements [group.Handler].
func (in *instance) Subscribe() []byte { return []byte(in.division) }

// Assign numbers the members that divide the origin as the leader does. The others get a share of none.
func (in *instance) Assign(_ context.Context, _ int32, members []group.Subscription) (map[string]group.Assignment, error) {
	assignments := make(map[string]group.Assignment, len(members))
	alike := slices.DeleteFunc(slices.Clone(members), func(m group.Subscription) bool { return string(m.Data) != in.division })
	for _, m := range members {
		s := share{Version: shareVersion, Topic: in.topic}
		if i := slices.IndexFunc(alike, func(other group.Subscription) bool { return other.MemberID == m.MemberID }); i >= 0 {
			s.Index, s.Members = i, len(alike)
		}
		data, err := json.Marshal(s)
		if err != nil {
			return nil, err
		}
		assignments[m.MemberID] = group.Assignment{Data: data}
	}
	return assignments, nil
}

// Assigned implements [group.Handler].
func (in *instance) Assigned(generation int32, data []byte, lease *group.Lease) error {
	s := share{generation: generation}
	if err := json.Unmarshal(data, &s); err != nil || s.Version != shareVersion {
		return errors.New("the group's leader is no source, or has an incompatible version of kappa; stop it, or change Options.Name")
	}
	if s.Topic != in.topic {
		return fmt.Errorf("a source of the same name writes topic %s, and this one %s; give each its own Options.Name", s.Topic, in.topic)
	}
	if s.Members == 0 {
		in.log.Info("the source waits, since other instances divide the origin in another way", "division", in.division)
	}
	// The lease is of this generation, so there is no wait.
	who, err := lease.Identity(context.Background(), generation-1)
	if s.memberID = who.MemberID; err == nil {
		in.offer(s)
	}
	return err
}

// Lost implements [group.Handler].
func (in *instance) Lost() { in.offer(share{}) }

// offer replaces any share that waits. It does not block, so heartbeats go on while a round ends.
func (in *instance) offer(s share) {
	select {
	case <-in.shares:
	default:
	}
	in.shares <- s
}
