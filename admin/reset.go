package admin

import (
	"context"
	"errors"
)

// ResetOptions says how to reset an application.
type ResetOptions struct {
	// To is where it will read from. Default: [Earliest].
	To Target
	// DeleteKeys writes a tombstone for each key in the outputs that are tables, so that no key
	// lingers which the next run does not write. The command's flag is --delete-keys.
	DeleteKeys bool
	// KeepTopics makes the internal topics again, empty, with the partitions and settings that
	// they had, for an application that may not create them. The flag is --keep-topics.
	KeepTopics bool
}

// ResetPlan is what [Client.Reset] will do.
type ResetPlan struct {
	ID string `json:"id"`
	// To is the target, as [Target.String] gives it.
	To string `json:"to"`
	// Resumes says that an earlier reset was interrupted.
	Resumes bool   `json:"resumes"`
	Moves   []Move `json:"moves"`
	// Topics are the internal topics to delete. KeepTopics says that they are made again.
	Topics     []string     `json:"topics"`
	KeepTopics bool         `json:"keepTopics"`
	Outputs    []OutputFate `json:"outputs"`
	Warnings   []string     `json:"warnings"`
}

// Move is the change of one source partition's offset.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// From is -1 if there is no committed offset.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Start and End bound what the partition holds.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

// Action is what is done to an output.
type Action string

// The actions.
const (
	Keep        Action = "keep"
	DeleteKeys  Action = "delete-keys"
	DeleteTopic Action = "delete-topic"
)

// OutputFate is what happens to an output.
type OutputFate struct {
	Output
	Action Action `json:"action"`
	// Note says what that means for its readers.
	Note string `json:"note"`
}

// PlanReset works out a reset, and changes nothing.
func (c *Client) PlanReset(ctx context.Context, id string, opts ResetOptions) (*ResetPlan, error) {
	return nil, errors.ErrUnsupported
}

// Reset carries out a plan. progress may be nil.
func (c *Client) Reset(ctx context.Context, plan *ResetPlan, progress func(Progress)) error {
	return errors.ErrUnsupported
}
