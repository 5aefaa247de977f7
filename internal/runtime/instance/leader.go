package instance

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/kappa/kappa/internal/graph/envelope"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/group"
	"github.com/kappa/kappa/internal/runtime/assign"
)

// rosterHolders is how many members learn of all the others, and so can abort a
// dead one's transactions. If none of them survives, the timeout does it.
const rosterHolders = 5

// shapes returns a checksum of the partitions that each sub-topology reads, and of how state is kept. During a
// deployment, instances that agree on one mean the same by its tasks.
func shapes(p *plan.Plan) map[string]uint32 {
	shapes := map[string]uint32{}
	for _, sub := range p.Subs {
		var inputs []string
		for _, in := range sub.Inputs {
			inputs = append(inputs, fmt.Sprint(in.Topic, "/", p.Partitions[in.Topic]))
		}
		if slices.ContainsFunc(sub.Nodes, func(n *plan.Node) bool { return n.Repartition != nil || n.Source != nil && n.Source.Repartition != nil }) {
			// Its writers and readers have to know the same envelopes.
			inputs = append(inputs, fmt.Sprint("envelope flags ", envelope.KnownFlags))
		}
		if p.Signature != 0 {
			inputs = append(inputs, fmt.Sprint("signature ", p.Signature))
		}
		slices.Sort(inputs)
		shapes[sub.ID] = crc32.ChecksumIEEE(fmt.Append(nil, inputs))
	}
	return shapes
}

// Assign is the leader's part: it shares out the tasks of its own topology.
func (m *membership) Assign(_ context.Context, _ int32, subscriptions []group.Subscription) (map[string]group.Assignment, error) {
	slices.SortFunc(subscriptions, func(a, b group.Subscription) int { return cmp.Compare(a.InstanceID, b.InstanceID) })
	members := make([]assign.Member, len(subscriptions))
	roster, staying := map[string]int{}, 0
	for i, s := range subscriptions {
		var err error
		if members[i], err = m.decode(s); err != nil {
			return nil, fmt.Errorf("member %s: %w", s.MemberID, err)
		}
		if roster[s.InstanceID] = members[i].Workers; !members[i].Leaving {
			staying++
		}
	}
	p := m.plan
	subs, byID := make([]assign.Sub, len(p.Subs)), map[string]*plan.Sub{}
	for i, sub := range p.Subs {
		subs[i], byID[sub.ID] = assign.Sub{ID: sub.ID, Tasks: sub.Tasks, Stateful: len(sub.Stores) > 0}, sub
	}
	assignments := map[string]group.Assignment{}
	for i, share := range assign.Assign(subs, members, m.cfg.Standbys) {
		body := assign.Assignment{
			Run: assign.Group(share.Run), Follow: assign.Group(share.Follow), Awaited: assign.Group(share.Awaited),
			Shapes: m.shapes, Members: len(members), Staying: staying,
		}
		if i < rosterHolders {
			body.Roster = roster
		}
		a := group.Assignment{Data: assign.Encode(body)}
		for _, id := range share.Run {
			for _, part := range p.Inputs(byID[id.Sub], id.Partition) {
				a.Partitions = append(a.Partitions, part)
			}
		}
		assignments[subscriptions[i].MemberID] = a
	}
	return assignments, nil
}

func (m *membership) decode(s group.Subscription) (assign.Member, error) {
	body, err := assign.Decode[assign.Subscription](s.Data)
	member := assign.Member{ID: s.InstanceID, Zone: body.Zone, Workers: max(body.Workers, 1), Leaving: body.Leaving, Stored: body.Stored.List(), Following: body.Following.List()}
	for id, shape := range m.shapes {
		if theirs, ok := body.Shapes[id]; !ok || theirs != shape {
			member.Unfit = append(member.Unfit, id)
		}
	}
	// A stale subscription may be that of a member that has fallen silent.
	if !s.Stale {
		member.Claims, member.CaughtUp = body.Claims.List(), body.CaughtUp.List()
	}
	return member, err
}
