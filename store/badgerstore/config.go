package badgerstore

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/kappa/kappa/store"
)

// Config tunes the backend. The zero value suits most applications.
type Config struct {
	// Databases is the size of the pool. Each database applies writes on one
	// core and needs at least 32 MiB. The default is one for every two cores,
	// from 1 to 4, as far as each can have 256 MiB of the backend's memory.
	// Shards that exist stay where they are when it changes.
	Databases int
	// Compress turns on Snappy for newly written rows. It makes reads more
	// costly, and pays when state is larger than the machine's memory.
	Compress bool
	// SkipVerification starts without reading all state once to check it for
	// damage. That saves time when state is large. Damage is then found only
	// when it is read, and in Badger's own tables it may end the process.
	SkipVerification bool
	// MinFreeSpace is the number of bytes to leave free on the disk, besides what
	// compactions may need. With less, the backend stops with an error. Raise it if
	// something else can fill the disk quickly. Default 128 MiB.
	MinFreeSpace int64
}

// New returns a backend with the given settings.
func New(cfg Config) store.Backend { return backend{config: cfg} }

type backend struct {
	config Config
	// adjust lets tests shrink Badger until it compacts constantly.
	adjust func(*badger.Options)
}

func (b backend) Open(env store.Environment) (store.Database, error) {
	// Half is for indexes and blocks, and the rest for writes, merges and compactions.
	env.Memory /= 2
	size := b.config.Databases
	if size < 0 {
		return nil, fmt.Errorf("badgerstore: Config.Databases is %d: want at least 1, or 0 for the default", size)
	}
	if b.config.MinFreeSpace < 0 {
		return nil, fmt.Errorf("badgerstore: Config.MinFreeSpace is %d: want a number of bytes, or 0 for the default", b.config.MinFreeSpace)
	}
	if size == 0 {
		size = defaultPoolSize(env.Memory, runtime.GOMAXPROCS(0))
	}
	memory := env.Memory / int64(size)
	tuned := tune(memory)
	if b.adjust != nil {
		b.adjust(&tuned)
	}
	room := &headroom{dir: env.Dir, minFree: cmp.Or(b.config.MinFreeSpace, defaultMinFreeSpace), spare: spareFiles, options: tuned}
	d, err := openDatabase(env, size, engineOptions{
		badger: tuned, headroom: room, verify: !b.config.SkipVerification, compress: b.config.Compress, cache: memory,
	})
	if err != nil {
		return nil, fmt.Errorf("badgerstore: %w", err)
	}
	return d, nil
}

func defaultPoolSize(memory int64, cores int) int {
	return max(1, min(4, cores/2, int(memory/(128<<20))))
}

const (
	minMemTable = 1 << 20
	maxMemTable = 8 << 20

	maxKey   = store.MaxKeySize + 1000
	maxValue = store.MaxValueSize + 1000
)

// tune returns options for one database that has a number of bytes. All but the smallest pages go to
// the value log, so a memtable holds only their keys: a megabyte of it lasts for 40 MB of rows.
func tune(memory int64) badger.Options {
	o := badger.DefaultOptions("")
	o.Compression, o.BlockCacheSize = options.None, 0
	o.ValueThreshold, o.ValueLogFileSize = 512, 8<<20
	o.MemTableSize = min(max(memory/16, minMemTable), maxMemTable)
	o.NumMemtables = 1 // Counts only those queued for flushing.
	o.BaseTableSize, o.TableSizeMultiplier = 1<<20, 1
	o.BaseLevelSize = o.MemTableSize * 2
	// Four tables that wait in level 0 are merged there, in a buffer of 256 MiB that Badger then keeps.
	o.NumLevelZeroTables, o.NumLevelZeroTablesStall = 1, 3
	o.NumCompactors = 2 // The fewest allowed. Each wakes 20 times a second.
	o.SyncWrites = true
	o.DetectConflicts = false
	o.MetricsEnabled = false
	return o
}
