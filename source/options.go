package source

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/txn"
)

// Options is a source's settings. Only Name is required.
type Options struct {
	// Name tells the source from the application's others. Its consumer group is ID-Name-source, and its positions are in the
	// topic ID-Name-source-positions. So a new Name copies everything again.
	Name string
	// BatchBytes ends a transaction once its records come to that much. An instance holds two. Default 4 MiB.
	BatchBytes int
	// BatchWait ends a transaction that long after its first record was read. Default 100 ms.
	BatchWait time.Duration
	// Discover is the time between two listings of the splits. Default 10 s.
	Discover time.Duration
	// OnBadRecord says what happens to a record that cannot be read or encoded, or that the topic would refuse:
	// processor.Stop, the default, or processor.Skip. It is called for several splits at once, and may be
	// called again for the same record after a failure. Each skip is logged and counted.
	OnBadRecord func(*RecordError) processor.Action
}

// RecordError says which record of an origin is bad, and why.
type RecordError struct {
	Split string
	// Position is the one after the record.
	Position string
	Err      error
}

func (e *RecordError) Error() string {
	return fmt.Sprintf("split %s, before position %s: %v", e.Split, e.Position, e.Err)
}

func (e *RecordError) Unwrap() error { return e.Err }

// settings is all that a source is told, checked and with the defaults filled in.
type settings struct {
	Options
	application, group, topic string
	skipLost                  bool
	session                   time.Duration
	kafka                     kafka.Config
	txn                       txn.Config
	positionsTopic            kafka.TopicSpec
	log                       *slog.Logger
}

func newSettings[K, V any](topic *plan.Topic[K, V], cfg kappa.Config, o Options) (settings, error) {
	errs := []error{topic.Check(), plan.CheckName("Config.ID", cfg.ID), plan.CheckName("Options.Name", o.Name)}
	if min(o.BatchWait, o.Discover, cfg.SessionTimeout, cfg.TransactionTimeout) < 0 || o.BatchBytes < 0 {
		errs = append(errs, errors.New("a size or a duration among the settings is negative; give a positive one, or zero for the default"))
	}
	if len(cfg.Brokers) == 0 {
		errs = append(errs, errors.New("Config.Brokers is empty; give at least one host:port"))
	}
	o.BatchBytes, o.BatchWait, o.Discover = cmp.Or(o.BatchBytes, 4<<20), cmp.Or(o.BatchWait, 100*time.Millisecond), cmp.Or(o.Discover, 10*time.Second)
	s := settings{
		Options: o, application: cfg.ID, group: cfg.ID + "-" + o.Name + "-source", topic: topic.Name, skipLost: topic.SkipLost,
		session: cmp.Or(cfg.SessionTimeout, 10*time.Second), log: cmp.Or(cfg.Logger, slog.Default()).With("source", cfg.ID+"/"+o.Name),
	}
	s.positionsTopic = topics.Settings{Replication: cfg.InternalTopics.Replication, Configs: cfg.InternalTopics.Configs}.Compacted(s.group+"-positions", 1)
	s.kafka = kafka.Config{Brokers: cfg.Brokers, ClientID: s.group, Logger: s.log}
	// No other instance ever takes the ID over, which could abort a commit that is half done.
	s.txn = txn.Config{
		ID: s.group + "-" + rand.Text(), Group: s.group, Brokers: cfg.Brokers, Security: cfg.Security, Compression: cfg.Compression,
		Timeout: cmp.Or(cfg.TransactionTimeout, 10*time.Second), Logger: s.log,
	}
	return s, errors.Join(append(errs, s.kafka.Secure(cfg.Security.TLS, hidden.Get(cfg.Security.SASL)))...)
}
