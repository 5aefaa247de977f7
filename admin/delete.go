package admin

import (
	"context"
	"errors"
)

// DeleteOptions says how much of an application to delete.
type DeleteOptions struct {
	// Outputs deletes the outputs that it owns, too. The command's flag is --outputs.
	Outputs bool
}

// DeletePlan is what [Client.Delete] will do.
type DeletePlan struct {
	// ID is also the name of the consumer group, which is deleted.
	ID string `json:"id"`
	// Topics are the internal topics and, last, the control topic.
	Topics   []string     `json:"topics"`
	Outputs  []OutputFate `json:"outputs"`
	Warnings []string     `json:"warnings"`
}

// PlanDelete works out a deletion, and changes nothing.
func (c *Client) PlanDelete(ctx context.Context, id string, opts DeleteOptions) (*DeletePlan, error) {
	return nil, errors.ErrUnsupported
}

// Delete carries out a plan. progress may be nil.
func (c *Client) Delete(ctx context.Context, plan *DeletePlan, progress func(Progress)) error {
	return errors.ErrUnsupported
}
