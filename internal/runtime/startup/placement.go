package startup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/partitioner"
)

// place gives each of the plan's placements its hash: the one that is recorded for its stores, or else one that it
// chooses and records. m describes the plan.
func (a *App) place(ctx context.Context, m *manifest.Manifest, log control.Log) error {
	recorded, err := log.Placement()
	if err != nil {
		return err
	}
	chosen, refusal := a.chooseHashes(ctx, m, recorded)
	switch {
	case refusal == nil && len(chosen) == 0:
		return nil
	case refusal == nil:
		err = control.Write(ctx, a.Client, m.App, chosen.Record())
	case !errors.Is(refusal, ErrIncompatible):
		return refusal
	}
	// Another instance may have chosen first, and even made the state that was looked at.
	if err == nil {
		log, err = control.Read(ctx, a.Client, m.App)
	}
	if now, _ := log.Placement(); err != nil || refusal != nil && maps.Equal(now, recorded) {
		return cmp.Or(err, refusal)
	}
	return a.place(ctx, m, log)
}

// chooseHashes returns those of the stores that have none recorded.
func (a *App) chooseHashes(ctx context.Context, m *manifest.Manifest, recorded control.Placement) (chosen control.Placement, err error) {
	chosen, stored := control.Placement{}, recorded
	if recorded, err = a.inherited(ctx, stored); err != nil {
		return nil, err
	}
	for _, sub := range a.Plan.Subs {
		for _, pl := range sub.Placements {
			if a.onlyAssumed(sub, pl) && !slices.ContainsFunc(pl.Stores, func(s *storespec.Spec) bool { return recorded[s.Name] != "" }) {
				// Nothing is recorded, so that its rows are looked at if the promise is ever withdrawn.
				continue
			}
			if pl.Hash, err = a.hashOf(ctx, m, sub, pl, recorded); err != nil {
				return nil, err
			}
			for _, s := range pl.Stores {
				if stored[s.Name] == "" {
					chosen[s.Name] = pl.Hash.Name()
				}
			}
		}
	}
	return chosen, nil
}

// onlyAssumed reports that a placement reads the user's topics, and forwards none of them.
func (a *App) onlyAssumed(sub *plan.Sub, pl *plan.Placement) bool {
	return !slices.ContainsFunc(pl.Sources, sub.Forwards) &&
		slices.ContainsFunc(sub.Inputs, func(in plan.Input) bool { return slices.Contains(pl.Sources, in.Node) && a.Plan.Assumes(in) })
}

func (a *App) hashOf(ctx context.Context, m *manifest.Manifest, sub *plan.Sub, pl *plan.Placement, recorded control.Placement) (partitioner.Partitioner, error) {
	placed := slices.DeleteFunc(slices.Clone(pl.Stores), func(s *storespec.Spec) bool { return recorded[s.Name] == "" })
	if len(placed) == 0 {
		return a.choose(ctx, m, sub, pl)
	}
	first := placed[0].Name
	for _, s := range placed {
		if recorded[s.Name] != recorded[first] {
			return pl.Declared, a.unplaced(sub, "stores %q and %q now meet the same records, and their keys are placed by %s and by %s", first, s.Name, recorded[first], recorded[s.Name])
		}
	}
	hash, ok := flow.HashNamed(recorded[first], pl.Declared)
	if !ok {
		return pl.Declared, a.unplaced(sub, "the keys of store %q are placed by %q, which the topology no longer declares", first, recorded[first])
	}
	return hash, nil
}

// errUnplaced marks an [ErrIncompatible] that a rescale cures.
var errUnplaced = fmt.Errorf("%w", ErrIncompatible)

func (a *App) unplaced(sub *plan.Sub, format string, args ...any) error {
	return fmt.Errorf("%w: %s. Stop every instance, and move each key to its task with `kappa rescale %s --tasks %d`", errUnplaced, fmt.Sprintf(format, args...), a.Plan.App, sub.Tasks)
}

// choose returns the hash by which the stores' rows are placed, if they have any. Among several, it is the one
// that would forward the least.
func (a *App) choose(ctx context.Context, m *manifest.Manifest, sub *plan.Sub, pl *plan.Placement) (partitioner.Partitioner, error) {
	var samples []topics.Sample
	for _, in := range sub.Inputs {
		if in.Writer == nil && slices.Contains(pl.Sources, in.Node) && len(samples) < maxSamples {
			s, err := topics.SampleKeys(ctx, a.Client, in.Topic, a.Plan.Partitions[in.Topic])
			if err != nil {
				return pl.Declared, err
			}
			samples = append(samples, s.Without(plan.WindowSuffix(in.Node.Source.Keys[0])))
		}
	}
	if len(samples) == 0 {
		// The application's own repartitions have placed every record.
		return pl.Declared, nil
	}
	hashes := slices.Concat([]partitioner.Partitioner{pl.Declared}, flow.Hashes)
	for _, ownKeys := range []bool{false, true} {
		for _, s := range pl.Stores {
			t, _ := m.Find(a.Plan.ChangelogTopic(s.Name))
			if t.OwnKeys != ownKeys || t.Layout == rowkey.EveryTask {
				continue
			}
			fitting, err := fitRows(ctx, a.Client, t, hashes)
			if err != nil {
				return pl.Declared, err
			}
			if len(fitting) == 0 && ownKeys {
				// Its rows say nothing, but they are where the input was.
				fitting = fitInput(hashes, samples, sub.Tasks)
			}
			if hashes = fitting; len(hashes) == 0 {
				return pl.Declared, a.unplaced(sub, "the rows of store %q are where the producers put their records, and no one hash places them and those that they meet so", s.Name)
			}
		}
	}
	if _, usual := flow.HashNamed(hashes[0].Name()); !usual {
		// The user's own may keep keys together on purpose.
		return hashes[0], nil
	}
	return topics.BestHash(hashes, samples), nil
}

// maxSamples is how many topics are looked at for one choice.
const maxSamples = 16

func fitInput(hashes []partitioner.Partitioner, samples []topics.Sample, tasks int32) []partitioner.Partitioner {
	return slices.DeleteFunc(slices.Clone(hashes), func(h partitioner.Partitioner) bool {
		return slices.ContainsFunc(samples, func(s topics.Sample) bool { return !s.Fits(h, tasks) })
	})
}

var errNoneFits = errors.New("no hash fits")

// fitRows returns the hashes that give each of a changelog's rows its partition. It reads them all, since a row that is
// elsewhere would never be found again.
func fitRows(ctx context.Context, client *kafka.Client, t manifest.Internal, hashes []partitioner.Partitioner) ([]partitioner.Partitioner, error) {
	if t.Partitions == 1 {
		return hashes, nil
	}
	parts, fitting := wire.Partitions(t.Topic, t.Partitions), slices.Clone(hashes)
	ends, err := client.StableOffsets(ctx, parts)
	for i := 0; i < len(parts) && err == nil; i++ {
		err = client.Read(ctx, parts[i], 0, ends[parts[i]], func(c kafka.Chunk) error {
			defer c.Recycle()
			for _, r := range c.Records {
				if key, ok := t.HashedKey(r.Key); ok && r.Value != nil {
					fitting = slices.DeleteFunc(fitting, func(h partitioner.Partitioner) bool { return !flow.Places(h, key, t.Partitions, parts[i].Index) })
				}
			}
			if len(fitting) == 0 {
				return errNoneFits
			}
			return nil
		})
	}
	if errors.Is(err, errNoneFits) {
		return nil, nil
	}
	return fitting, err
}
