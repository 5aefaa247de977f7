package instance

import (
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/state/global"
	"github.com/kappa/kappa/internal/state/local"
)

// Plan returns the instance's plan. Its graph and sub-topologies never change, but its
// sizes may be changing: take those from [Instance.Live].
func (in *Instance) Plan() *plan.Plan { return in.plan }

// Live is what the packages that look into a running instance need.
type Live struct {
	ID       string
	Manifest *manifest.Manifest
	// Client fails once the run is over.
	Client *kafka.Client
	State  *local.Owner
	// Globals has the global tables, by topic.
	Globals map[string]*global.Table
}

// Live returns false until the instance has started its workers, and after they have stopped.
func (in *Instance) Live() (Live, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.client == nil || in.running == nil {
		return Live{}, false
	}
	return Live{ID: in.id, Manifest: in.manifest, Client: in.client, State: in.running.state, Globals: in.running.globals}, true
}

// Phase is how far an instance has come in its life.
type Phase int32

// The phases, in order.
const (
	Unstarted Phase = iota
	Started
	Ended
)

// Phase may be called from any goroutine.
func (in *Instance) Phase() Phase { return Phase(in.phase.Load()) }
