package worker

import "github.com/kappa/kappa/internal/wire"

// Spill writes output ahead of its commit.
func (h *host) Spill(batches []wire.Batch) error { return h.spill(batches) }
