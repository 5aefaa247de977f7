package badgerstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// loadCatalog checks the format, and returns the engine's shards by name.
func (e *engine) loadCatalog() (map[string]*shardState, error) {
	if e.versions.latest == 0 {
		return map[string]*shardState{}, nil
	}
	format, err := e.get(makeKey(catalogID, tagFormat, ""))
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(format, []byte{formatVersion}) {
		return nil, fmt.Errorf("its format is %v, and this release reads [%d]", format, formatVersion)
	}
	lastID, err := e.get(makeKey(catalogID, tagLastID, ""))
	if err != nil {
		return nil, err
	}
	if len(lastID) != idSize {
		return nil, errors.New("its catalog has no last id")
	}
	e.lastID = binary.BigEndian.Uint64(lastID)

	err = e.scan(makeKey(catalogID, tagSwept, ""), endOf(catalogID, tagSwept), false, func(id, _ []byte) bool {
		e.awaitPurge(binary.BigEndian.Uint64(id))
		return true
	})
	if err != nil {
		return nil, err
	}

	shards := make(map[string]*shardState)
	err = e.scan(makeKey(catalogID, tagShard, ""), endOf(catalogID, tagShard), false, func(name, value []byte) bool {
		shards[string(name)] = &shardState{engine: e, id: binary.BigEndian.Uint64(value), checkpoint: bytes.Clone(value[idSize:])}
		return true
	})
	return shards, err
}

// register gives a name a new id. It is recorded before any entry, so that no
// crash leaves entries that belong to nobody.
func (e *engine) register(name string) (uint64, error) {
	if err := e.use(); err != nil {
		return 0, err
	}
	defer e.done()
	e.lastID++
	id := encodeID(e.lastID)
	b := batch{engine: e}
	if err := errors.Join(
		b.put(catalogID, tagFormat, "", []byte{formatVersion}),
		b.put(catalogID, tagLastID, "", id),
		b.put(catalogID, tagShard, name, id),
	); err != nil {
		return 0, err
	}
	return e.lastID, b.finish()
}

// unregister forgets a name, and hands its entries to the sweeper.
func (e *engine) unregister(name string, id uint64) error {
	if err := e.use(); err != nil {
		return err
	}
	defer e.done()
	b := batch{engine: e}
	if err := errors.Join(
		b.put(catalogID, tagShard, name, nil),
		b.put(catalogID, tagDropped, string(encodeID(id)), makeKey(id, tagEntry, "")),
	); err != nil {
		return err
	}
	if err := b.finish(); err != nil {
		return err
	}
	select {
	case e.dropped <- struct{}{}:
	default:
	}
	// The name may next be registered in another engine, and must never be
	// found in both.
	return syncDir(e.dir)
}
