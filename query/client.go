package query

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/kappa/kappa/internal/query/route"
)

// The errors that a query's error may wrap.
var (
	// ErrNotReady says that no instance could answer in time: a partition is being restored or handed
	// over, or its owner cannot be reached. It says nothing about the key.
	ErrNotReady = route.ErrNotReady
	// ErrUnknownStore says that the application has declared no store of that name for queries.
	ErrUnknownStore = route.ErrUnknownStore
	// ErrBadQuery says that the query is at fault, and would fail again.
	ErrBadQuery = route.ErrBadQuery
)

// Config is how a client or a handler reaches instances. The zero value suits plain HTTP.
type Config struct {
	// HTTPClient makes the requests to instances, and carries any TLS settings and credentials.
	// Redirects are never followed. Default: one that uses no proxy.
	HTTPClient *http.Client
	// Patience is how long a query goes on trying a store that is not ready, unless its context ends
	// sooner. If it is negative, a query tries once. Default 10 s.
	Patience time.Duration
}

func (c Config) patience() time.Duration { return max(cmp.Or(c.Patience, 10*time.Second), 0) }

// Client sends queries to the instances that can answer them. Make one with [Local] or [Remote], and
// keep it. It is safe for concurrent use, and needs no closing.
type Client struct{ via way }

// way is how a client's queries travel.
type way interface {
	stores(ctx context.Context) ([]StoreInfo, error)
	store(ctx context.Context, name string) (StoreInfo, error)
	read(ctx context.Context, r route.Request) (route.Answer, error)
	// browse takes the HTTP API's parameters, in which keys are text.
	browse(ctx context.Context, store string, params url.Values) (Entries, error)
}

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
	// Changelog is the topic that the serdes are told of.
	Changelog string `json:"changelog"`
	// Global says that it is a global table, and Changelog is that table's topic.
	Global bool `json:"global,omitempty"`
}

const (
	kindKeyValue = "key-value"
	kindWindow   = "window"
	kindSession  = "session"
)

// Stores lists the stores that the application has declared for queries, by name.
func (c *Client) Stores(ctx context.Context) ([]StoreInfo, error) { return c.via.stores(ctx) }

// Lookup returns a key's value, or its windows or sessions with the newest first. A key that has
// none gives no rows. The key is a string as it is, or any other type as JSON.
func (c *Client) Lookup(ctx context.Context, store, key string, options ...Option) (Entries, error) {
	r := newRequest(store, options)
	r.Reverse = true
	params := r.Params()
	params.Set("key", key)
	return c.via.browse(ctx, store, params)
}

// Selection is the rows that [Client.Browse] returns. Its keys are written as for [Client.Lookup]. An
// empty field restricts nothing.
type Selection struct {
	// Give Key, or Prefix, or From and To, which select from <= key < to.
	Key, Prefix, From, To string
	// Since and Until select the windows or sessions that have an instant in [Since, Until).
	Since, Until time.Time
}

// Browse returns a page of any store, for a program that does not know the store's types. Rows are in
// order of their keys, or of their windows' ends.
func (c *Client) Browse(ctx context.Context, store string, s Selection, options ...Option) (Entries, error) {
	r := newRequest(store, options)
	if !s.Since.IsZero() {
		r.Since = route.Millis(s.Since)
	}
	if !s.Until.IsZero() {
		r.Until = route.Millis(s.Until)
	}
	params := r.Params()
	for name, key := range map[string]string{"key": s.Key, "prefix": s.Prefix, "from": s.From, "to": s.To} {
		if key != "" {
			params.Set(name, key)
		}
	}
	return c.via.browse(ctx, store, params)
}
