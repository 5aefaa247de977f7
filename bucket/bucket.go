package bucket

import (
	"context"
	"io"
	"time"
)

// Bucket holds named objects. Several goroutines and processes use it at once.
//
// A name is a path with slashes, as [io/fs.ValidPath] defines it. Every call, and
// every read of an object, must return soon after its context ends: that is how
// kappa gives up on storage that hangs. Errors are logged, so they must hold no secret.
type Bucket interface {
	// Put stores what it reads from content, up to io.EOF. The object appears whole
	// or not at all, and never if content fails. Put does not use content after it
	// has returned.
	Put(ctx context.Context, name string, content io.Reader) error
	// Create is Put for a name that is free. Otherwise it changes nothing, and the error
	// wraps [io/fs.ErrExist]. Of several calls at once for one name, at most one succeeds.
	// The file sink rests on that; snapshots do not use it.
	Create(ctx context.Context, name string, content []byte) error
	// Get opens an object. If there is none, the error wraps [io/fs.ErrNotExist].
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns the objects directly in a directory, in any order. A directory
	// that does not exist is empty.
	List(ctx context.Context, dir string) ([]Object, error)
	// Delete removes an object, if there is one.
	Delete(ctx context.Context, name string) error
	// Sweep removes what is left of the Puts into a directory that began before the
	// given time and have not finished. It may spare those that are still writing.
	Sweep(ctx context.Context, dir string, before time.Time) error
}

// Object is an entry in a listing.
type Object struct {
	// Name includes the directory.
	Name string
	// Size is in bytes.
	Size int64
}

// Walker may be implemented by a [Bucket]. Package filesource needs it, and all of kappa's buckets have it.
type Walker interface {
	// Walk returns the objects in a directory and in all those below it, in any order. "." is the whole bucket.
	Walk(ctx context.Context, dir string) ([]File, error)
}

// File is an entry in a walk.
type File struct {
	Object
	// Modified is when it was last written.
	Modified time.Time
}
