package control

import (
	"crypto/rand"
	"strings"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/task/progress"
)

// BackfillPrefix begins the keys in this file. Each stage has its own, so that no late writer takes a backfill back.
const BackfillPrefix = "backfill/"

// BackfillStage is how far one has come.
type BackfillStage int

// The stages, in order.
const (
	// Filling is while it catches up.
	Filling BackfillStage = iota
	// Pausing has it and the application stop reading, so that an end can be chosen which neither has passed.
	Pausing
	// Ending has both run to that end.
	Ending
	// Filled says that they have, and that the application has taken its stores over.
	Filled
)

func backfillKey(id, stage string) string { return BackfillPrefix + id + "/" + stage }

// BackfillPausing returns the record that begins that stage.
func BackfillPausing(id string) Record { return Record{backfillKey(id, "pausing"), present} }

type cut struct {
	Ends       Offsets `json:"ends"`
	Watermarks Offsets `json:"watermarks"`
}

// BackfillEnding returns a proposal for the end. The first in the log counts.
func BackfillEnding(id string, b *progress.Bounds) Record {
	return encode(backfillKey(id, "ending/"+rand.Text()), &cut{Nest(b.Ends), Nest(b.Watermarks)})
}

// Finished is a backfill that has ended.
type Finished struct {
	ID string `json:"id"`
	// Topics has the changelogs and the output tables that it has filled.
	Topics []string `json:"topics"`
	// Letters has where the topics of dead letters and of records set aside ended then.
	Letters Offsets `json:"letters"`
}

// Record returns it as it is stored.
func (f *Finished) Record() Record { return encode(backfillKey(f.ID, "filled"), f) }

// Finished returns all since the last reset.
func (l Log) Finished() ([]*Finished, error) {
	return decodeAll[Finished](l, func(key string) bool {
		return strings.HasPrefix(key, BackfillPrefix) && strings.HasSuffix(key, "/filled")
	})
}

// Backfill returns how far one has come, and at the stage of Ending where it ends.
func (l Log) Backfill(id string) (BackfillStage, *progress.Bounds, error) {
	if l.Get(backfillKey(id, "filled")) != nil {
		return Filled, nil, nil
	}
	switch cuts, err := decodeAll[cut](l, func(key string) bool { return strings.HasPrefix(key, backfillKey(id, "ending/")) }); {
	case len(cuts) > 0:
		return Ending, &progress.Bounds{Ends: cuts[0].Ends.Flat(), Watermarks: cuts[0].Watermarks.Flat()}, nil
	case l.Get(backfillKey(id, "pausing")) != nil:
		return Pausing, nil, err
	default:
		return Filling, nil, err
	}
}

// Manifest returns the stored one, or nil if there is none. It has no backfill that has ended.
func (l Log) Manifest() (*manifest.Manifest, error) {
	b := l.Get(ManifestKey)
	if b == nil {
		return nil, nil
	}
	m, err := manifest.Decode(b)
	if err == nil && m.Backfill != nil && l.Get(backfillKey(m.Backfill.ID, "filled")) != nil {
		m.Backfill = nil
	}
	return m, err
}
