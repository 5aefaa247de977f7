package query

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/kappa/kappa"
)

// The errors that a query's error may wrap.
var (
	// ErrNotReady says that no instance can answer for now.
	ErrNotReady = errors.New("the store is not ready")
	// ErrUnknownStore says that the application has no store of that name which can be queried.
	ErrUnknownStore = errors.New("unknown store")
	// ErrBadQuery says that the query is at fault, and would fail again.
	ErrBadQuery = errors.New("bad query")
)

// Config is how a client reaches instances. The zero value suits plain HTTP.
type Config struct {
	// HTTPClient makes the requests to instances, and carries any TLS settings and credentials.
	HTTPClient *http.Client
	// Patience is how long a query waits for a store that is not ready, unless its context ends
	// sooner. Default 10 s.
	Patience time.Duration
}

// Client sends queries to the instances that can answer them. It is safe for concurrent use.
type Client struct{}

// Local returns a client that works inside an instance, which need not have started.
func Local(*kappa.App, Config) *Client { return &Client{} }

// StoreInfo describes a store that can be queried.
type StoreInfo struct {
	Name string `json:"name"`
	// Kind is "key-value", "window" or "session".
	Kind string `json:"kind"`
	// KeyType and ValueType are the Go types, and KeySerde and ValueSerde the serdes' names.
	KeyType    string `json:"keyType"`
	ValueType  string `json:"valueType"`
	KeySerde   string `json:"keySerde"`
	ValueSerde string `json:"valueSerde"`
	Changelog  string `json:"changelog"`
}

// Entry is a row as JSON.
type Entry struct {
	Key   json.RawMessage `json:"key"`
	Value json.RawMessage `json:"value"`
	// Start and End are a window's or a session's, and otherwise zero.
	Start     time.Time `json:"start,omitzero"`
	End       time.Time `json:"end,omitzero"`
	Partition int32     `json:"partition"`
}

// Entries is a page of rows as JSON.
type Entries struct {
	Rows []Entry `json:"rows"`
	// Next is the cursor of the next page, or empty after the last.
	Next string `json:"next,omitempty"`
	// Stale says that a standby answered.
	Stale bool `json:"stale"`
}

// Option changes one query.
type Option func(*options)

type options struct {
	stale bool
	limit int
}

// AllowStale lets a standby answer if the owner cannot.
func AllowStale() Option { return func(o *options) { o.stale = true } }

// Limit is the most rows in a page.
func Limit(rows int) Option { return func(o *options) { o.limit = rows } }

// Stores lists the stores that can be queried, by name.
func (c *Client) Stores(context.Context) ([]StoreInfo, error) { return nil, ErrNotReady }

// Lookup returns a key's value, or its windows or sessions with the newest first. A key that has
// none gives no rows. The key is a string as it is, or any other type as JSON.
func (c *Client) Lookup(_ context.Context, _, _ string, _ ...Option) (Entries, error) {
	return Entries{}, ErrNotReady
}
