package processor

// Resource is something that a processor declares in kstream.Process and opens in its
// constructor: a store or timers from package store, a table or a global table from package
// ktable, a further input or output from package kstream, or a [Counter].
type Resource interface {
	// ID identifies the resource to kappa.
	ID() ID
}

// ID is a resource's identity.
type ID struct{ handle[any] }
