package kappa

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/batch"
	"github.com/kappa/kappa/internal/runtime/instance"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/runtime/tracing"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/store/badgerstore"
)

// Config is an application's settings. Only ID and Brokers are required.
type Config struct {
	// ID names the application. It is the consumer group, and the prefix of
	// internal topics and transactional ids. A new ID starts from nothing.
	ID string
	// Version runs the topology side by side with the application that has ID alone. It is
	// another application, ID-Version, with state of its own. For each output topic T it
	// creates and writes T-Version. Like any new application it begins where its sources
	// say, which by default is their beginning.
	Version string
	// RateLimit is the most source records a second that this instance reads, so that a
	// replay leaves room for live traffic. Default: no limit.
	RateLimit int
	// ResetOnRewind takes offsets that another tool has set, under existing state, for a
	// reset: the state is discarded. Default: such a start is refused.
	ResetOnRewind bool
	// Address is the URL at which the other instances reach this one's query handler.
	Address string
	// Brokers are host:port addresses of Kafka 2.5 or later.
	Brokers []string
	// Security is TLS and SASL. Default: neither.
	Security Security
	// AtLeastOnce does without transactions, for clusters that have none. No input is
	// passed over, but after a crash or a lost session some takes effect twice, in output
	// and in state, and a frozen instance's last writes can follow its successor's. Every instance needs the same value.
	AtLeastOnce bool

	// StateDir holds the instance's identity and local state. Each running
	// instance needs its own. It can be lost at any time, at the cost of a restore.
	// Default: kappa/ID in the user's cache directory.
	StateDir string
	// Backend keeps local state. Default: Badger.
	Backend store.Backend
	// Standbys is how many other instances keep an up-to-date copy of each task's
	// state, so that one of them can take over at once. Give every instance the same
	// value. Default: none.
	Standbys int
	// Zone is where this instance runs, such as an availability zone. A task's standbys go to
	// other zones than its own, and records are read from a replica whose broker.rack is
	// Zone, if the brokers offer one. Default: none.
	Zone string
	// Snapshots copies state to object storage, from which a new instance restores
	// faster than from the changelogs. Default: none are taken.
	Snapshots Snapshots
	// ReclaimAfter is how long the local state of a task that has left is kept, in
	// case the task comes back. Default 10 min.
	ReclaimAfter time.Duration
	// DrainTimeout is how long a stopping instance goes on processing while the others
	// warm up for its tasks, so that scaling in pauses nothing. Default: it hands them
	// over at once, which suits standbys and an instance that is about to come back.
	DrainTimeout time.Duration
	// Workers is the number of goroutines that run tasks, each with a transactional
	// producer. Default: GOMAXPROCS, up to 8.
	Workers int
	// Memory is the budget in bytes for fetched records, cached state, pending
	// output and the backend. When it is full, reading pauses. Default 256 MiB;
	// at least 1 MiB for each worker.
	Memory int64

	// CommitInterval is the time between commits under a backlog. When caught up,
	// a commit follows after a tenth of it. Default 100 ms.
	CommitInterval time.Duration
	// SessionTimeout is how long an instance may be silent before its tasks move.
	// Brokers accept 6 s to 30 min unless set otherwise. Default 10 s.
	SessionTimeout time.Duration
	// TransactionTimeout is how long a commit's writes may take, and how long Kafka leaves a transaction
	// open. It also bounds the wait for the last commit when the application stops. Default 10 s.
	TransactionTimeout time.Duration
	// MaxLead is how many records a task may read beyond the watermark of the
	// slowest source partition before it waits for that one. It bounds the windows
	// that a replay holds open. Default 500,000.
	MaxLead int64

	// Compression applies to everything that is written. Default: none.
	Compression Compression
	// InternalTopics says how changelog and repartition topics are created.
	InternalTopics InternalTopics
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// Tracer continues the trace of each record whose traceparent header says that it is sampled: every task
	// that handles it adds a span, which its results name as their parent. Default: headers are only passed on.
	Tracer trace.Tracer
}

// InternalTopics is the settings of topics that kappa creates. Topics that exist
// are checked and used as they are, and then no right to create is needed.
type InternalTopics struct {
	// Replication is the number of replicas. Default: the brokers'.
	Replication int16
	// Configs are further topic settings, such as min.insync.replicas. Cleanup,
	// retention and timestamp type are kappa's to set. kappa does without one of its own
	// settings that the cluster forbids, but never without one of these.
	Configs map[string]string
}

// Compression is a codec for record batches.
type Compression int8

// The codecs, numbered as in Kafka.
const (
	NoCompression Compression = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

const (
	maxDefaultWorkers = 8
	minWorkerMemory   = 1 << 20
	// maxIDLength leaves room in a topic's name for a suffix.
	maxIDLength   = 200
	maxZoneLength = 255
)

// id returns the application's whole name.
func (c *Config) id() string {
	if c.Version == "" {
		return c.ID
	}
	return c.ID + "-" + c.Version
}

// client returns the settings that a connection needs.
func (c *Config) client() (kafka.Config, error) {
	var errs []error
	if len(c.Brokers) == 0 || slices.Contains(c.Brokers, "") {
		errs = append(errs, fmt.Errorf("Config.Brokers is %q; give at least one host:port", c.Brokers))
	}
	if c.Compression < NoCompression || c.Compression > Zstd {
		errs = append(errs, fmt.Errorf("Config.Compression is %d; use one of this package's constants", c.Compression))
	}
	cfg := kafka.Config{
		Brokers: slices.Clone(c.Brokers), ClientID: c.id(), Rack: c.Zone, Compression: batch.Codec(c.Compression),
		Logger: cmp.Or(c.Logger, slog.Default()),
	}
	errs = append(errs, c.Security.apply(&cfg))
	return cfg, errors.Join(errs...)
}

func (c *Config) backend() func(string, int64, *slog.Logger) (backend.Database, error) {
	b := c.Backend
	if b == nil {
		b = badgerstore.New(badgerstore.Config{})
	}
	return func(dir string, memory int64, log *slog.Logger) (backend.Database, error) {
		return b.Open(store.Environment{Dir: dir, Memory: memory, Logger: log})
	}
}

// instance fills in the defaults, and reports every bad field.
func (c *Config) instance() (instance.Config, error) {
	client, err := c.client()
	snapshots, snapshotsErr := c.Snapshots.settings()
	cfg := instance.Config{
		RateLimit: c.RateLimit, ResetOnRewind: c.ResetOnRewind, Address: c.Address, Trace: tracing.New(c.Tracer, c.id()),
		Snapshots: snapshots, Standbys: c.Standbys, DrainTimeout: c.DrainTimeout, AtLeastOnce: c.AtLeastOnce,
		ReclaimAfter: cmp.Or(c.ReclaimAfter, 10*time.Minute),
		Kafka:        client, Logger: client.Logger, StateDir: c.StateDir, OpenBackend: c.backend(),
		Topics:             topics.Settings{Replication: c.InternalTopics.Replication, Configs: maps.Clone(c.InternalTopics.Configs)},
		Memory:             cmp.Or(c.Memory, 256<<20),
		MaxLead:            cmp.Or(c.MaxLead, 500_000),
		CommitInterval:     cmp.Or(c.CommitInterval, 100*time.Millisecond),
		SessionTimeout:     cmp.Or(c.SessionTimeout, 10*time.Second),
		TransactionTimeout: cmp.Or(c.TransactionTimeout, 10*time.Second),
	}
	cfg.Workers = cmp.Or(c.Workers, max(1, min(runtime.GOMAXPROCS(0), maxDefaultWorkers, int(cfg.Memory/minWorkerMemory))))
	cfg.Kafka.FetchMemory = int(min(cfg.Memory/8*3, math.MaxInt32))
	errs := []error{
		err, snapshotsErr,
		atLeast("RateLimit", cfg.RateLimit, 0),
		atLeast("Standbys", cfg.Standbys, 0),
		atLeast("DrainTimeout", cfg.DrainTimeout, 0),
		atLeast("ReclaimAfter", cfg.ReclaimAfter, time.Millisecond),
		atLeast("Workers", cfg.Workers, 1),
		atLeast("Memory", cfg.Memory, int64(max(cfg.Workers, 1))*minWorkerMemory),
		atLeast("MaxLead", cfg.MaxLead, 1),
		atLeast("CommitInterval", cfg.CommitInterval, time.Millisecond),
		atLeast("SessionTimeout", cfg.SessionTimeout, 100*time.Millisecond),
		atLeast("TransactionTimeout", cfg.TransactionTimeout, 100*time.Millisecond),
		atLeast("InternalTopics.Replication", cfg.Topics.Replication, 0),
	}
	switch {
	case c.ID == "":
		errs = append(errs, errors.New("Config.ID is empty; name the application"))
	case len(c.id()) <= maxIDLength:
		errs = append(errs, plan.CheckName("Config.ID", c.ID))
	default:
		errs = append(errs, fmt.Errorf("Config.ID has %d characters, with any Version; use at most %d", len(c.id()), maxIDLength))
	}
	if c.Version != "" {
		errs = append(errs, plan.CheckName("Config.Version", c.Version))
	}
	if len(c.Zone) > maxZoneLength {
		errs = append(errs, fmt.Errorf("Config.Zone has %d bytes; use at most %d", len(c.Zone), maxZoneLength))
	}
	if u, err := url.Parse(c.Address); c.Address != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil) {
		errs = append(errs, errors.New("Config.Address must be an http or https URL without credentials, such as http://10.0.0.5:8080/query"))
	}
	for _, key := range topics.Reserved {
		if _, set := cfg.Topics.Configs[key]; set {
			errs = append(errs, fmt.Errorf("Config.InternalTopics.Configs sets %s, on which kappa's guarantees rest; leave it out", key))
		}
	}
	if cfg.StateDir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			errs = append(errs, fmt.Errorf("Config.StateDir has no default here (%w); set it", err))
		}
		cfg.StateDir = filepath.Join(cache, "kappa", c.id())
	}
	return cfg, errors.Join(errs...)
}

func atLeast[T cmp.Ordered](field string, value, least T) error {
	if value < least {
		return fmt.Errorf("Config.%s is %v; it must be at least %v, or zero for the default", field, value, least) //nolint:staticcheck // it begins with a type's name
	}
	return nil
}
