package integration

import (
	"sync/atomic"
	"testing"

	"github.com/kappa/kappa/store"
)

// hooked is a backend whose writes a test can hold up or fail, and whose shards it can list.
type hooked struct {
	store.Backend
	beforeWrite func() error
	open        atomic.Pointer[hookedDatabase]
}

func (h *hooked) Open(env store.Environment) (store.Database, error) {
	db, err := h.Backend.Open(env)
	if err != nil {
		return nil, err
	}
	h.open.Store(&hookedDatabase{db, h})
	return h.open.Load(), nil
}

func (h *hooked) shards() int {
	names, _ := h.open.Load().Names() // none, if it is closed
	return len(names)
}

type hookedDatabase struct {
	store.Database
	hooks *hooked
}

func (d *hookedDatabase) Shard(name string) (store.Shard, error) {
	shard, err := d.Database.Shard(name)
	return hookedShard{shard, d.hooks}, err
}

type hookedShard struct {
	store.Shard
	hooks *hooked
}

func (s hookedShard) Write(changes []store.Change, checkpoint []byte) error {
	if s.hooks.beforeWrite != nil {
		if err := s.hooks.beforeWrite(); err != nil {
			return err
		}
	}
	return s.Shard.Write(changes, checkpoint)
}

// slowDisk returns a backend whose writes wait until finish is called or the test is over.
func slowDisk(t *testing.T) (backend *hooked, finish func()) {
	finished := make(chan struct{})
	return &hooked{Backend: store.Memory(), beforeWrite: func() error {
		select {
		case <-finished:
		case <-t.Context().Done():
		}
		return nil
	}}, func() { close(finished) }
}
