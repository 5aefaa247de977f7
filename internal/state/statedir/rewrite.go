package statedir

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/kappa/kappa/internal/state/backend"
)

// Rewrite has fill write into a new directory what is to stay of [Dir.StoreDir], and puts that in its place. If it
// is interrupted, the state is as it was or is gone, and the next call removes what is left over.
func (d *Dir) Rewrite(fill func(from, to string) error) error {
	fresh, old := d.storeDir+".new", d.storeDir+".old"
	if err := errors.Join(os.RemoveAll(fresh), os.RemoveAll(old), os.Mkdir(fresh, 0o700)); err != nil {
		return err
	}
	if err := fill(d.storeDir, fresh); errors.Is(err, backend.ErrDamaged) {
		if err := errors.Join(os.RemoveAll(fresh), os.Mkdir(fresh, 0o700)); err != nil {
			return err
		}
	} else if err != nil {
		return err
	}
	if err := os.Rename(d.storeDir, old); err != nil {
		return err
	}
	if err := os.Rename(fresh, d.storeDir); err != nil {
		return err
	}
	return os.RemoveAll(old)
}

func (d *Dir) scrubbedPath(token string) string {
	return filepath.Join(d.path, "erased", filepath.Base(token))
}

// Scrubbed reports whether [Dir.NoteScrubbed] has been told of an erase.
func (d *Dir) Scrubbed(token string) bool {
	_, err := os.Stat(d.scrubbedPath(token))
	return err == nil
}

// NoteScrubbed remembers that the state has been written anew since some erases.
func (d *Dir) NoteScrubbed(tokens []string) (err error) {
	for _, token := range tokens {
		path := d.scrubbedPath(token)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600))
	}
	return err
}

// BackfillDir returns the state directory of the instance that runs a backfill.
func (d *Dir) BackfillDir(id string) string { return filepath.Join(d.path, "backfill", id) }

// KeepBackfill deletes the state of all backfills but one, or with "" of all.
func (d *Dir) KeepBackfill(id string) (err error) {
	entries, _ := os.ReadDir(d.BackfillDir("")) // there may be none
	for _, e := range entries {
		if e.Name() != id {
			err = errors.Join(err, os.RemoveAll(d.BackfillDir(e.Name())))
		}
	}
	return err
}
