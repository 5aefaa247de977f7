package serde

import "errors"

// Serde turns values of type T into bytes and back. It must be safe for
// concurrent use. Keys are equal when their bytes are, so a serde used for keys
// must give equal values the same bytes every time. One that is used for state
// must give back all of a value: kappa cannot check that of a serde of your own.
type Serde[T any] interface {
	// Name identifies the byte format. It is recorded beside stored data, so
	// it must change only when old bytes can no longer be read.
	Name() string
	// Append appends the encoding of v to dst and returns the extended slice.
	// It keeps neither dst nor ctx.
	Append(ctx *Context, dst []byte, v T) ([]byte, error)
	// Decode parses src. The result shares no memory with src, which the
	// caller may reuse.
	Decode(ctx *Context, src []byte) (T, error)
}

// Sorted is a [Serde] that says whether its bytes, compared one by one, sort as its values do. Only
// then can numbers or strings that it writes as keys be scanned by a range or a prefix. The serdes of
// this package are known, and need not say.
type Sorted interface {
	SortsAsValues() bool
}

// Context tells a serde where its bytes live. kappa never passes a nil one.
type Context struct {
	// Topic is the topic read or written. For a store it is the changelog.
	Topic string
	// Internal says that Topic is one of kappa's own, a changelog or a repartition. One of
	// those may hold values of several types.
	Internal bool
	// IsKey is true for a key and false for a value.
	IsKey bool
	// Headers are the record's headers, read-only. Stores have none.
	Headers []Header
}

// Header is a Kafka record header. Keys may repeat, and a nil Value is null.
type Header struct {
	Key   string
	Value []byte
}

// ErrTryAgain marks a failure that is not the record's fault, such as a schema
// registry being down. kappa retries a call whose error wraps it, and never
// treats the record as bad.
var ErrTryAgain = errors.New("try again")
