package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/graph/flow"
)

// family is a metric, less its application.
type family struct {
	name, help string
	kind       prometheus.ValueType
	labels     []string
}

func counter(name, help string, labels ...string) *family {
	return &family{"kappa_" + name, help, prometheus.CounterValue, labels}
}

func gauge(name, help string, labels ...string) *family {
	return &family{"kappa_" + name, help, prometheus.GaugeValue, labels}
}

var (
	running  = gauge("running", "1 from the start of the instance's workers until they have stopped.")
	problems = gauge("problems", "Problems that hold the instance up.", "kind")
	commits  = counter("commits_total", "Commits that the instance has made.")

	read     = counter("records_read_total", "Records taken from the user's topics, and committed.", "node")
	written  = counter("records_written_total", "Records committed to the user's topics, dead letters apart.", "node")
	received = counter("node_records_in_total", "Records that came to a node from other nodes, in committed work.", "node")
	sent     = counter("node_records_out_total", "Records that a node passed on, in committed work.", "node")
	dropped  = counter("records_dropped_total", "Records that went no further than a node.", "node", "reason")
	flagged  = counter("records_flagged_total", "Records that were handled in a way that may deserve a look.", "node", "reason")
	lost     = counter("lost_offsets_total", "Input offsets that retention removed before they were read.", "node")
	own      = counter("processor_count_total", "A counter that a processor has declared, in committed work.", "node", "counter")

	lag            = gauge("input_lag_offsets", "Offsets left to read in a partition of a running task, as of the latest fetch.", "topic", "partition")
	inputWatermark = gauge("input_watermark_timestamp_seconds", "The watermark of a partition of a running task.", "topic", "partition")
	watermark      = gauge("watermark_timestamp_seconds", "The committed watermark at a node that acts on time, over all instances.", "node")

	tasks        = gauge("tasks", "Tasks that the instance has.", "state")
	standbys     = gauge("standbys", "Copies that the instance keeps of tasks that run elsewhere.", "state")
	standbyLag   = gauge("standby_lag_offsets", "Changelog offsets that a restored standby has yet to read.", "task")
	restoreRatio = gauge("restore_progress_ratio", "How much has been restored of the store that a task or standby has come to.", "task", "changelog")
	restoreLeft  = gauge("restore_remaining_seconds", "An estimate of the time until that store is restored.", "task", "changelog")
)

var families = []*family{
	running, problems, commits, read, written, received, sent, dropped, flagged, lost, own,
	lag, inputWatermark, watermark, tasks, standbys, standbyLag, restoreRatio, restoreLeft,
}

// reasons has every counter that is reported under a reason.
var reasons = map[flow.Counter]struct {
	family *family
	label  string
}{
	flow.NullKeys:      {dropped, "null_key"},
	flow.NullValues:    {dropped, "null_value"},
	flow.Late:          {dropped, "late"},
	flow.Skipped:       {dropped, "skipped"},
	flow.DeadLettered:  {dropped, "dead_lettered"},
	flow.Duplicates:    {dropped, "duplicate"},
	flow.Unmatched:     {dropped, "unmatched"},
	flow.SetAside:      {flagged, "set_aside"},
	flow.LateOffLog:    {flagged, "late_off_log"},
	flow.PartlyLate:    {flagged, "partly_late"},
	flow.Clamped:       {flagged, "clamped"},
	flow.PastRetention: {flagged, "past_retention"},
	flow.LookupsOffLog: {flagged, "lookup_off_log"},
	flow.Misplaced:     {flagged, "misplaced"},
}

// These are reported even at zero, so that a rule over them always has a series.
var (
	problemKinds = []kappa.ProblemKind{
		kappa.NodeBlocked, kappa.StorageStalled, kappa.BrokersFailing, kappa.Throttled, kappa.NotInGroup,
		kappa.CommitsFailing, kappa.RestoreStalled, kappa.TopologyDiffers, kappa.OpenTransaction, kappa.AwaitingTasks,
	}
	taskStates    = []kappa.TaskState{kappa.Restoring, kappa.Running, kappa.Paused}
	standbyStates = []string{standbyRestoring, standbyBehind, standbyCaughtUp}
)

const (
	standbyRestoring = "restoring"
	standbyBehind    = "behind"
	standbyCaughtUp  = "caught_up"
)
