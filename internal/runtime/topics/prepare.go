package topics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/runtime/control"
)

const (
	cleanupPolicy   = "cleanup.policy"
	retentionMillis = "retention.ms"
	retentionBytes  = "retention.bytes"
	timestampType   = "message.timestamp.type"
	logAppendTime   = "LogAppendTime"
	maxMessageBytes = "max.message.bytes"
	segmentBytes    = "segment.bytes"
	uncleanElection = "unclean.leader.election.enable"
)

// Reserved lists the topic settings that kappa's guarantees rest on.
var Reserved = []string{cleanupPolicy, retentionMillis, retentionBytes, timestampType}

// Settings is how internal topics are created.
type Settings struct {
	// Replication is 0 for the brokers' default.
	Replication int16
	// Configs has none of [Reserved].
	Configs map[string]string
	// SetAside, unless empty, names the topic that keeps the records that are set aside.
	SetAside string
}

// spec returns an internal topic's settings. Nothing in one may expire by age or
// size. Its segments are small, since only closed ones are compacted or purged.
//
// Of kappa's own settings only the cleanup policy is insisted on. Whether the cluster's
// values for the others will do is for [check] to say, as for a topic that the user has made.
func (s Settings) spec(name string, partitions int32, policy string) kafka.TopicSpec {
	configs := map[string]string{segmentBytes: "67108864", uncleanElection: "false"}
	maps.Copy(configs, s.Configs)
	maps.Copy(configs, map[string]string{cleanupPolicy: policy, retentionMillis: "-1", retentionBytes: "-1", timestampType: "CreateTime"})
	optional := slices.DeleteFunc([]string{segmentBytes, uncleanElection, retentionBytes, timestampType, retentionMillis}, func(key string) bool {
		_, chosen := s.Configs[key]
		return chosen
	})
	return kafka.TopicSpec{Name: name, Partitions: partitions, Replication: s.Replication, Configs: configs, Optional: optional}
}

// Size sizes the plan by the topics that it reads and by its internal ones, and changes nothing in the
// cluster. The catalog then serves that plan.
func (c *Catalog) Size(ctx context.Context, p *plan.Plan) (err error) {
	if c.plan = p; p.HasPatterns() {
		if c.matched, _, err = c.match(ctx); err != nil {
			return err
		}
		if err := p.Match(c.matched); err != nil {
			return err
		}
	}
	names := p.UserTopics()
	if p.Version != "" {
		names = p.InputTopics()
	}
	if err := c.require(ctx, names); err != nil {
		return err
	}
	if _, err := c.refresh(ctx, append(p.InternalTopics(), control.Topic(p.App))); err != nil {
		return err
	}
	counts := map[string]int32{}
	for _, name := range slices.Concat(names, p.InternalTopics()) {
		info, _ := c.lookUp(name)
		counts[name] = info.Partitions
	}
	return p.Size(counts)
}

// Prepare follows [Catalog.Size]. It creates or checks the internal topics, and creates a
// side-by-side version's outputs.
func (c *Catalog) Prepare(ctx context.Context, s Settings, log *slog.Logger) error {
	c.settings, c.log = s, log
	specs := s.specs(c.plan)
	c.fitInputs(ctx, specs)
	if s.SetAside != "" {
		if _, err := c.refresh(ctx, []string{s.SetAside}); err != nil {
			return err
		}
		specs[s.SetAside] = s.setAside(c.largestMessage(specs))
	}
	if missing := slices.DeleteFunc(slices.Sorted(maps.Keys(specs)), c.Has); len(missing) > 0 {
		if err := c.create(ctx, specs, missing, log); err != nil {
			return err
		}
	}
	for _, name := range c.plan.OutputTopics() {
		if _, err := c.Output(ctx, name); err != nil {
			return err
		}
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		switch info, _ := c.lookUp(name); {
		case info.Configs == nil:
			return fmt.Errorf("%w to read the settings of internal topic %s, so nothing shows that it keeps its records; grant this client's principal DescribeConfigs on the internal topics",
				kafka.ErrNotAuthorized, name)
		case name == s.SetAside:
			errs = append(errs, checkSetAside(name, info))
		default:
			errs = append(errs, check(specs[name], info, log))
		}
	}
	names := slices.Concat(c.plan.InputTopics(), slices.Collect(maps.Keys(specs)))
	for _, name := range c.plan.OutputTopics() {
		names = append(names, c.plan.OutputTopic(name))
	}
	errs = append(errs, c.checkElections(names))
	return errors.Join(errs...)
}

// envelopeRoom is for what kappa adds to a record in an internal topic.
const envelopeRoom = 1 << 10

// fitInputs has the internal topics that are yet to be made take any record that an input
// takes. It never lowers the brokers' own limit, which the control topic shows: so that is made first.
func (c *Catalog) fitInputs(ctx context.Context, specs map[string]kafka.TopicSpec) {
	first := control.Topic(c.plan.App)
	missing := slices.DeleteFunc(slices.Collect(maps.Keys(specs)), func(name string) bool { return name == first || c.Has(name) })
	if _, chosen := c.settings.Configs[maxMessageBytes]; chosen || len(missing) == 0 {
		return
	}
	// If it is refused, so is the next attempt, whose error lists all topics.
	if !c.Has(first) && c.create(ctx, specs, []string{first}, c.log) != nil {
		return
	}
	usual, _ := c.lookUp(first)
	largest := c.largestMessage(nil)
	for _, name := range missing {
		// A forward topic must not refuse a record that has merely come to another task than its key's.
		if largest > usual.MaxMessageBytes || strings.HasSuffix(name, "-forward") {
			specs[name] = taking(specs[name], min(max(largest, usual.MaxMessageBytes), math.MaxInt32-envelopeRoom)+envelopeRoom)
		}
	}
}

// taking gives a topic a max.message.bytes, unless the cluster forbids that.
func taking(spec kafka.TopicSpec, bytes int) kafka.TopicSpec {
	spec.Configs[maxMessageBytes] = strconv.Itoa(bytes)
	spec.Optional = slices.Insert(spec.Optional, max(slices.Index(spec.Optional, timestampType), 0), maxMessageBytes)
	return spec
}

// checkElections refuses topics in which a replica that is behind may take over. The log is then
// cut back and its offsets are used again, so readers pass over records and transactions lose parts.
func (c *Catalog) checkElections(names []string) error {
	unclean := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool {
		info, _ := c.lookUp(name)
		return !strings.EqualFold(info.Configs[uncleanElection], "true")
	})
	if len(unclean) == 0 {
		return nil
	}
	return fmt.Errorf("%s is true for %s, so a broker's failure could remove committed records unnoticed; set it to false on each of these topics, or on the brokers",
		uncleanElection, strings.Join(unclean, ", "))
}

// specs returns the internal topics of a plan that has been sized.
func (s Settings) specs(p *plan.Plan) map[string]kafka.TopicSpec {
	specs := map[string]kafka.TopicSpec{control.Topic(p.App): s.spec(control.Topic(p.App), 1, "compact")}
	for _, sub := range p.Subs {
		for _, in := range sub.Inputs {
			if in.Writer != nil {
				specs[in.Topic] = s.spec(in.Topic, p.Partitions[in.Topic], "delete")
			}
		}
		for _, store := range sub.Stores {
			name := p.ChangelogTopic(store.Name)
			specs[name] = s.spec(name, sub.Tasks, "compact")
		}
	}
	return specs
}

func (c *Catalog) create(ctx context.Context, specs map[string]kafka.TopicSpec, names []string, log *slog.Logger) error {
	var wanted []kafka.TopicSpec
	var described []string
	for _, name := range names {
		wanted, described = append(wanted, specs[name]), append(described, describe(specs[name]))
	}
	if err := c.client.CreateTopics(ctx, wanted); err != nil {
		return fmt.Errorf("creating the internal topics %s, which can also be made beforehand: %w", strings.Join(described, ", "), err)
	}
	log.Info("created internal topics", "topics", names)
	return c.require(ctx, names)
}

// describe says how to make a topic by hand.
func describe(spec kafka.TopicSpec) string {
	text := fmt.Sprintf("%s (%d partitions", spec.Name, spec.Partitions)
	if spec.Replication > 0 {
		text += fmt.Sprintf(", %d replicas", spec.Replication)
	}
	var configs []string
	for _, key := range slices.Sorted(maps.Keys(spec.Configs)) {
		configs = append(configs, key+"="+spec.Configs[key])
	}
	return text + ", " + strings.Join(configs, ", ") + ")"
}

// check compares an internal topic with what it has to be.
func check(want kafka.TopicSpec, got kafka.TopicInfo, log *slog.Logger) error {
	if got.Partitions != want.Partitions {
		return fmt.Errorf("%w: internal topic %s has %d partitions, and the topology calls for %d. If it was made beforehand and is empty, make it again with %[4]d; "+
			"otherwise give the parts of the topology the same number of tasks with `kappa rescale`", ErrResized, want.Name, got.Partitions, want.Partitions)
	}
	wrong := func(key, consequence string) error {
		return fmt.Errorf("internal topic %s has %s=%s, which would %s; set it to %s", want.Name, key, got.Configs[key], consequence, want.Configs[key])
	}
	policy := got.Configs[cleanupPolicy]
	limit := got.Configs[retentionBytes]
	expires := retention(got) > 0 || strings.Contains(policy, "delete") && limit != "" && limit != "-1"
	switch compacted := want.Configs[cleanupPolicy] == "compact"; {
	case compacted && expires:
		return wrong(cleanupPolicy, "delete live state")
	case compacted && got.Configs[timestampType] == logAppendTime:
		return wrong(timestampType, "overwrite the times of stored rows")
	case !compacted && strings.Contains(policy, "compact"):
		return wrong(cleanupPolicy, "drop unread records")
	case expires:
		log.Warn("a repartition topic has a retention limit; the application stops if that removes unread records",
			"topic", want.Name, "fix", "set retention.ms and retention.bytes to -1")
	}
	return nil
}
