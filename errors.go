package kappa

import (
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/runtime/startup"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/runtime/worker"
	"github.com/kappa/kappa/internal/state/statedir"
)

// Errors that [App.Run] may wrap, for errors.Is. Each message names the fix. A bad
// record gives a *processor.RecordError, for errors.As.
var (
	// ErrUnreachable means that no broker answered at the start. Once connected,
	// an application waits out an outage instead.
	ErrUnreachable = kafka.ErrUnreachable
	// ErrMissingTopic means that a topic that the topology reads or writes does
	// not exist, or that one of the application's own was deleted during the run.
	ErrMissingTopic = topics.ErrMissing
	// ErrStateDirLocked means that another instance is using Config.StateDir.
	ErrStateDirLocked = statedir.ErrLocked
	// ErrStateMismatch means that the group's offsets expired or were moved, or a
	// changelog was deleted, so that going on would give wrong results.
	ErrStateMismatch = startup.ErrStateMismatch
	// ErrIncompatible means that the topology differs from the one that ran last in a way
	// that would misread its state.
	ErrIncompatible = startup.ErrIncompatible
	// ErrUnfinished means that a reset, rescale, import or delete was interrupted, and has to be
	// repeated first.
	ErrUnfinished = reset.ErrUnfinished
	// ErrInputLost means that records were removed from an input before they were read.
	ErrInputLost = worker.ErrInputLost
	// ErrStuck means that Run has returned without waiting any longer for one of the topology's
	// functions, or for the disk. No record is lost. End the process.
	ErrStuck = worker.ErrStuck
	// ErrTopicRemade means that a topic was deleted and created again during the run.
	ErrTopicRemade = kafka.ErrTopicRemade
)
