package admin

import (
	"context"
	"errors"
)

// ImportOptions says where a new application's state comes from.
type ImportOptions struct {
	// Group is the old consumer group: Kafka Streams' application.id, or goka's group. The
	// command's flag is --group.
	Group string
	// Stores maps the name of each key-value store in the new topology to the changelog or goka
	// table that holds its rows. The flag is --store NAME=TOPIC.
	Stores map[string]string
}

// ImportPlan is what [Client.Import] will do.
type ImportPlan struct {
	ID    string `json:"id"`
	Group string `json:"group"`
	// Resumes says that an earlier import was interrupted.
	Resumes bool   `json:"resumes"`
	Stores  []Copy `json:"stores"`
	// Moves has where the new application will begin to read.
	Moves    []Move   `json:"moves"`
	Warnings []string `json:"warnings"`
}

// Copy is one store's way in.
type Copy struct {
	Store      string `json:"store"`
	From       string `json:"from"`
	To         string `json:"to"`
	Partitions int32  `json:"partitions"`
	// Records is at least the number of records to copy.
	Records int64 `json:"records"`
}

// PlanImport works out an import, and changes nothing.
func (c *Client) PlanImport(ctx context.Context, id string, opts ImportOptions) (*ImportPlan, error) {
	return nil, errors.ErrUnsupported
}

// Import carries out a plan. progress may be nil.
func (c *Client) Import(ctx context.Context, plan *ImportPlan, progress func(Progress)) error {
	return errors.ErrUnsupported
}
