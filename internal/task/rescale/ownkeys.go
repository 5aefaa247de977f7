package rescale

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/partitioner"
)

// enoughKeys is how many have to be where a hash puts them before that is no chance.
const enoughKeys = 20

// Names reports whether names has a store, or the one whose expiry index it is.
func Names(names []string, t manifest.Internal) bool {
	return t.OwnKeys && (slices.Contains(names, t.Name) || slices.Contains(names, strings.TrimSuffix(t.Name, "-expiry")))
}

// CheckOwnKeys refuses the stores in which a processor chooses the keys, unless the user has said what becomes
// of them, or their changelogs show those to be its records' keys. It reads these changelogs.
func (r *Rescale) CheckOwnKeys(source Source) error {
	var refused []string
	for _, t := range r.Topics {
		if !t.OwnKeys || Names(r.opts.ByKey, t) || Names(r.opts.Drop, t) || t.Store == storespec.ExpiryKind {
			continue
		}
		was, _ := r.From.Find(t.Topic)
		if shown, err := r.showsRecordKeys(source, was); err != nil {
			return err
		} else if !shown {
			refused = append(refused, strconv.Quote(t.Name))
		}
	}
	if len(refused) == 0 {
		return nil
	}
	return fmt.Errorf("%w: nothing shows that the keys in %s are those of the records that need them. If a store's are, say so with --by-key STORE (RescaleOptions.ByKey); "+
		"or have it start empty with --drop STORE (Drop)", ErrUnplaced, strings.Join(refused, ", "))
}

var errDisproved = errors.New("a key is in another task than its own")

// showsRecordKeys reports that a store has never had a row, or that many keys have each been in the task of their records.
func (r *Rescale) showsRecordKeys(source Source, t manifest.Internal) (bool, error) {
	hashes := slices.DeleteFunc(slices.Concat(flow.Hashes, r.opts.Partitioners), func(h partitioner.Partitioner) bool { return r.placed(t) && h.Name() != t.Hash })
	keys := map[string]bool{}
	err := source.Log(t.Topic, func(row Row) error {
		key, ok := t.HashedKey(row.Key)
		if !ok {
			return nil
		}
		hashes = slices.DeleteFunc(hashes, func(h partitioner.Partitioner) bool { return !flow.Places(h, key, t.Partitions, row.Partition) })
		if len(hashes) == 0 || t.OtherSerde || t.Partitions == 1 {
			return errDisproved
		}
		if len(keys) < enoughKeys {
			keys[string(key)] = true
		}
		return nil
	})
	if errors.Is(err, errDisproved) {
		return false, nil
	}
	return len(keys) == 0 || len(keys) == enoughKeys, err
}
