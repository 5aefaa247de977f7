package core

// Handle hides a value. A public type defined as a Handle has none of its
// methods and no exported field, and kappa's own packages convert it back.
type Handle[T any] struct{ hidden T }

// Hide returns a handle to v.
func Hide[T any](v T) Handle[T] { return Handle[T]{v} }

// Get returns the hidden value.
func (h Handle[T]) Get() T { return h.hidden }
