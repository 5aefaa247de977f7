package admin

import (
	"context"
	"errors"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/runtime/roster"
	"github.com/kappa/kappa/internal/runtime/survey"
)

// Description is an application as Kafka has it.
type Description struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	// Unfinished is set in the state [Blocked].
	Unfinished *Unfinished `json:"unfinished,omitempty"`
	// Backfill is set while one is under way.
	Backfill *kappa.Backfill `json:"backfill,omitempty"`
	// Paused has the sources that are. Requests counts the puts, deletes and letters that have yet to have their effects.
	Paused   []string `json:"paused,omitempty"`
	Requests int64    `json:"requests,omitempty"`
	Members  []Member `json:"members"`
	// Inputs are in order of topic and partition. Lag is their sum.
	Inputs []Input `json:"inputs"`
	Lag    int64   `json:"lag"`
	// Placements has an entry for each sub-topology that keeps state by key.
	Placements []Placement `json:"placements"`
	// Holds has an entry for each connected part of the graph that acts on time.
	Holds []Hold `json:"holds"`
	// Stalls are the tasks that stand still while instances are running.
	Stalls   []Stall         `json:"stalls"`
	Internal []InternalTopic `json:"internal"`
	Outputs  []Output        `json:"outputs"`
	// SetAside is the topic that keeps the records which could have no effect, if there is one.
	SetAside string `json:"setAside,omitempty"`
	// Graph is the topology as text, and Mermaid the same as a flowchart.
	Graph   string `json:"graph"`
	Mermaid string `json:"mermaid"`
}

// Unfinished is an operation that is under way or was interrupted.
type Unfinished struct {
	// Operation is "reset", "rewind" (a reset under Config.ResetOnRewind), "rescale", "delete" or "import".
	Operation string `json:"operation"`
	// Command finishes it.
	Command string `json:"command"`
}

// Member is an instance. During a rebalance only Instance and Host are known.
type Member struct {
	Instance string `json:"instance"`
	// Host is where its connection comes from, and Address is its Config.Address.
	Host    string `json:"host"`
	Address string `json:"address,omitempty"`
	Workers int    `json:"workers"`
	Leaving bool   `json:"leaving,omitempty"`
	// Tasks and Standbys are named by an input topic and a partition, as in "clicks/3".
	Tasks    []string `json:"tasks"`
	Standbys []string `json:"standbys"`
	// Problems are those that it has reported.
	Problems []Problem `json:"problems,omitempty"`
}

// Placement is how a sub-topology's keys are shared among its tasks. Its figures count from the
// application's start, or from its last reset or rescale.
type Placement struct {
	// Sub is the part of its tasks' names before the slash.
	Sub   string `json:"sub"`
	Tasks int32  `json:"tasks"`
	// Hashes names the partitioners that place its keys. There is usually one.
	Hashes []string `json:"hashes"`
	// Read counts the records of the user's topics, and Forwarded those that were sent on to their keys' tasks.
	Read      int64 `json:"read"`
	Forwarded int64 `json:"forwarded"`
	// Busiest is the task that has handled the most records, and Skew how many times the mean that is: 1 if all
	// have handled as many, and 0 before any has.
	Busiest int32   `json:"busiest"`
	Skew    float64 `json:"skew"`
}

// InternalTopic is a changelog, a repartition or a forward topic.
type InternalTopic struct {
	Topic string `json:"topic"`
	// Kind is "changelog", "repartition" or "forward", and Name is the store's, the repartition's or the source's.
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
	// Retired says that only an earlier topology had it.
	Retired bool `json:"retired,omitempty"`
}

// Output is a topic that an application writes for the user.
type Output struct {
	Topic string `json:"topic"`
	// Table says that only tables are written to it, so that each key's last value counts.
	Table       bool `json:"table"`
	DeadLetters bool `json:"deadLetters,omitempty"`
	// Owned says that the application created it, as a side-by-side version does.
	Owned bool `json:"owned"`
}

// Describe returns an application's members, progress, topics and graph, and what holds it up. If a
// task has work, Describe waits until that task commits or its owner says why it does not. It takes
// five seconds, or longer in a large application, to find that an owner does neither.
func (c *Client) Describe(ctx context.Context, id string) (*Description, error) {
	s, err := c.load(ctx, id)
	if err != nil {
		return nil, err
	}
	look, err := c.watch(ctx, s.Manifest)
	if err != nil {
		return nil, err
	}
	d, err := c.describe(ctx, s, *look.Roster)
	if err != nil {
		return nil, err
	}
	if d.Requests, err = c.pendingRequests(ctx, s); err == nil && s.Backfill != nil {
		d.Backfill, err = c.backfill(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	d.Paused = s.paused()
	d.explain(look)
	d.Placements = []Placement{}
	for _, p := range look.Placements() {
		d.Placements = append(d.Placements, Placement(p))
	}
	return d, nil
}

// backfill returns the progress of the one that is under way.
func (c *Client) backfill(ctx context.Context, s stored) (*kappa.Backfill, error) {
	b, err := survey.LookAtBackfill(ctx, c.kafka, s.Backfill.ID, nil)
	if errors.Is(err, kafka.ErrUnknownTopic) {
		// It has yet to make its topics, or has just deleted them.
		err = nil
	}
	return &kappa.Backfill{Stores: s.Backfill.Stores, Outputs: s.Backfill.Outputs, Done: b.Done, Total: b.Total}, err
}

// describe leaves out what holds the application up.
func (c *Client) describe(ctx context.Context, s stored, r roster.Roster) (_ *Description, err error) {
	d := &Description{
		ID: s.App, State: Rebalancing, Members: []Member{}, Internal: []InternalTopic{}, Outputs: []Output{},
		SetAside: s.SetAside, Graph: graphText(s.Manifest), Mermaid: graphMermaid(s.Manifest),
	}
	switch {
	case s.intent != nil:
		d.State, d.Unfinished = Blocked, &Unfinished{string(s.intent.Operation), s.intent.Command}
	case len(r.Members) == 0:
		d.State = Stopped
	case r.State == "Stable":
		d.State = Running
	}
	for _, m := range r.Members {
		d.Members = append(d.Members, Member{m.Instance, m.Host, m.Address, m.Workers, m.Leaving, taskNames(m.Run), taskNames(m.Follow), nil})
	}
	for _, in := range s.Internal {
		d.Internal = append(d.Internal, internalOf(in))
	}
	for _, out := range s.Outputs {
		d.Outputs = append(d.Outputs, outputOf(out))
	}
	if d.Inputs, err = c.inputs(ctx, s.Manifest); err != nil {
		return nil, err
	}
	for _, in := range d.Inputs {
		d.Lag += in.Lag
	}
	return d, nil
}

// summary is an application's entry in the list of all.
func (c *Client) summary(ctx context.Context, id string) (App, error) {
	s, err := c.load(ctx, id)
	if err != nil {
		return App{}, err
	}
	r, err := roster.Read(ctx, c.kafka, id)
	if err != nil {
		return App{}, err
	}
	d, err := c.describe(ctx, s, r)
	if err != nil {
		return App{}, err
	}
	return App{ID: d.ID, State: d.State, Instances: len(d.Members), Lag: d.Lag}, nil
}

func internalOf(t manifest.Internal) InternalTopic {
	kind := "changelog"
	if t.Forward {
		kind = "forward"
	} else if t.Store == "" {
		kind = "repartition"
	}
	return InternalTopic{t.Topic, kind, t.Name, t.Partitions, t.Retired}
}

func outputOf(o manifest.Output) Output { return Output{o.Topic, o.Table, o.DeadLetters, o.Owned} }

func taskNames(ids []plan.TaskID) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.String()
	}
	return names
}
