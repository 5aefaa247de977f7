// Package query reads an application's committed state while it runs.
//
// # Without the types
//
// A tool that has only an App makes a client with [Local]. [Client.Stores] lists the stores that
// can be read, and [Client.Lookup] finds a key that is given as text, on whichever instance has
// it, and answers in JSON. Their errors wrap [ErrNotReady], [ErrUnknownStore] or [ErrBadQuery].
package query
