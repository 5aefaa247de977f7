// Package startup finds where an application and each of its tasks go on from, and refuses to go on
// where that would give wrong results.
//
// An instance calls [App.Admit], [App.Deploy] and [App.FixStarts] in that order, and [App.Task] for
// each task that it is given.
package startup

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/kappa/kappa/internal/base/gather"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/runtime/topics"
)

// App is an application on its cluster.
type App struct {
	Plan   *plan.Plan
	Client *kafka.Client
	Topics *topics.Catalog
	Logger *slog.Logger

	TopicSettings topics.Settings
	ResetOnRewind bool
	// Deployed is the description that this instance has left before, if it is starting again by itself.
	Deployed *manifest.Manifest
	// alone is the Alone of the description that Deploy has left.
	alone int

	// These are shared by the tasks that start together.
	offsets      gather.Asker[wire.Partition, map[wire.Partition]wire.Offset]
	starts, ends gather.Asker[wire.Partition, map[wire.Partition]int64]
	logs         gather.Asker[struct{}, control.Log]
}

// ErrStateMismatch says that an application's offsets and its changelogs do not
// belong together.
var ErrStateMismatch = errors.New("offsets and state do not match")

// mismatch returns an [ErrStateMismatch] that says what was found, and the ways out.
func mismatch(app, format string, args ...any) error {
	return fmt.Errorf("%w: %s. Either stop every instance and compute the state again after `%s`, or start over under a new Config.ID",
		ErrStateMismatch, fmt.Sprintf(format, args...), reset.Command(app, reset.Earliest))
}

// orphaned returns the [ErrStateMismatch] for a changelog whose task has no offsets.
func orphaned(app string, changelog wire.Partition) error {
	return mismatch(app, "%s holds state, but the task has no offsets of its own, so its input would be counted again on top", changelog)
}
