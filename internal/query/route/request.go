package route

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/query/entries"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/backend"
)

// The rows in a page.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

// Request asks for a page of one store.
type Request struct {
	Store string
	entries.Selection
	// Limit is 0 for the default.
	Limit  int
	Cursor string
	// Stale lets standbys answer. Everywhere looks for a key in all partitions.
	Stale, Everywhere bool
}

// NewRequest returns the request for the first page of all of a store.
func NewRequest(store string) Request {
	return Request{Store: store, Selection: entries.Selection{Since: entries.Always, Until: entries.Ever}}
}

// SetPrefix selects the keys that start with prefix.
func (r *Request) SetPrefix(prefix []byte) {
	r.From, r.To = prefix, nil
	if after := state.After(string(prefix)); after != "" {
		r.To = []byte(after)
	}
}

// Millis returns the bound of a selection for a time.
func Millis(t time.Time) int64 {
	return min(max(t.Unix(), entries.Always/1000+1), entries.Ever/1000-1)*1000 + int64(t.Nanosecond()/1e6)
}

// query checks the request against its store.
func (r *Request) query(s *Store) (*entries.Query, error) {
	ranged, timed := r.From != nil || r.To != nil, r.Since != entries.Always || r.Until != entries.Ever
	switch keyValues := s.Entries.Layout == storespec.KeyValues; {
	case max(len(r.Key), len(r.From), len(r.To)) > backend.MaxKeySize:
		return nil, Bad("a key has more than %d bytes, which no stored key has", backend.MaxKeySize)
	case r.Limit < 0:
		return nil, Bad("the limit is %d; give 1 to %d", r.Limit, MaxLimit)
	case ranged && r.Key != nil:
		return nil, Bad("give a key or a range of keys, not both")
	case timed && keyValues:
		return nil, Bad("store %q has no windows; leave out since and until", s.Name)
	}
	if r.Key == nil {
		// Windows are in order of time, so any keys' can be reversed.
		if err := s.Entries.Order().CheckRange(r.From, r.To, r.Reverse && s.Entries.Layout == storespec.KeyValues); err != nil {
			return nil, Bad("store %q: %w", s.Name, err)
		}
	}
	after, err := r.position(s)
	return &entries.Query{Selection: r.Selection, Topic: s.Changelog, Limit: min(cmp.Or(r.Limit, DefaultLimit), MaxLimit), After: after}, err
}

// A cursor is a version, a checksum of its selection, a partition and an order, in URL-safe base64.
const cursorVersion, cursorHead = 1, 9

func (r *Request) checksum(s *Store) uint32 {
	return crc32.ChecksumIEEE([]byte(r.Store + "?" + r.selection().Encode() + r.order(s)))
}

// order names the way in which a page's positions are ranked, unless that is by their bytes. Positions
// that are ranked in different ways must not meet, in a cursor or in a merge.
func (r *Request) order(s *Store) string {
	if s.Entries.Layout == storespec.KeyValues && r.Key == nil && s.Entries.Order().Signed() {
		return "signed"
	}
	return ""
}

func (r *Request) cursor(s *Store, at *entries.Position) string {
	if at == nil {
		return ""
	}
	b := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{cursorVersion}, r.checksum(s)), uint32(at.Partition))
	return base64.RawURLEncoding.EncodeToString(append(b, at.Order...))
}

func (r *Request) position(s *Store) (*entries.Position, error) {
	if r.Cursor == "" {
		return nil, nil
	}
	b, err := base64.RawURLEncoding.DecodeString(r.Cursor)
	if err != nil || len(b) < cursorHead || b[0] != cursorVersion || binary.BigEndian.Uint32(b[1:]) != r.checksum(s) {
		return nil, Bad("the cursor is not from this query; pass a page's next cursor as it is, with the same keys, times and direction")
	}
	return &entries.Position{Partition: int32(binary.BigEndian.Uint32(b[5:])), Order: b[cursorHead:]}, nil
}

func (r *Request) selection() url.Values {
	params := url.Values{}
	for name, key := range map[string][]byte{"key": r.Key, "from": r.From, "to": r.To} {
		if key != nil {
			params.Set(name, base64.RawURLEncoding.EncodeToString(key))
		}
	}
	if r.Since != entries.Always {
		params.Set("since", strconv.FormatInt(r.Since, 10))
	}
	if r.Until != entries.Ever {
		params.Set("until", strconv.FormatInt(r.Until, 10))
	}
	if r.Reverse {
		params.Set("reverse", "true")
	}
	return params
}

// Params returns the request as [Parse] reads it, with its keys as [Base64] does.
func (r *Request) Params() url.Values {
	params := r.selection()
	if r.Limit != 0 {
		params.Set("limit", strconv.Itoa(r.Limit))
	}
	if r.Cursor != "" {
		params.Set("cursor", r.Cursor)
	}
	if r.Stale {
		params.Set("stale", "true")
	}
	if r.Everywhere {
		params.Set("everywhere", "true")
	}
	return params
}

// Base64 reads a key's bytes in either alphabet, padded or not.
func Base64(text string) ([]byte, error) {
	b, err := base64.RawURLEncoding.DecodeString(strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(text))
	if err != nil {
		return nil, Bad("it is not base64")
	}
	return b, nil
}

// Parse reads a request from a URL's parameters. parseKey returns a key's bytes, which are not nil.
func Parse(store string, params url.Values, parseKey func(string) ([]byte, error)) (Request, error) {
	r := NewRequest(store)
	if params.Has("prefix") && (params.Has("from") || params.Has("to")) {
		return r, Bad("give a prefix, or from and to, not both")
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if len(params[name]) != 1 {
			return r, Bad("parameter %.40q is given more than once", name)
		}
		if err := r.set(name, params.Get(name), parseKey); err != nil {
			return r, fmt.Errorf("parameter %.40q: %w", name, err)
		}
	}
	return r, nil
}

func (r *Request) set(name, text string, parseKey func(string) ([]byte, error)) (err error) {
	switch name {
	case "key":
		r.Key, err = parseKey(text)
	case "from":
		r.From, err = parseKey(text)
	case "to":
		r.To, err = parseKey(text)
	case "prefix":
		var prefix []byte
		prefix, err = parseKey(text)
		r.SetPrefix(prefix)
	case "since":
		r.Since, err = parseTime(text)
	case "until":
		r.Until, err = parseTime(text)
	case "reverse":
		r.Reverse, err = parseFlag(text)
	case "stale":
		r.Stale, err = parseFlag(text)
	case "everywhere":
		r.Everywhere, err = parseFlag(text)
	case "cursor":
		r.Cursor = text
	case "limit":
		if r.Limit, err = strconv.Atoi(text); err != nil || r.Limit < 1 {
			return Bad("give a number from 1 to %d", MaxLimit)
		}
	default:
		return Bad("there is none of that name; use key, from, to, prefix, since, until, reverse, limit, cursor, stale, everywhere, wait or encoding")
	}
	return err
}

// parseFlag takes a name without a value for true.
func parseFlag(text string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(text, "true"))
	if err != nil {
		return false, Bad("give true or false")
	}
	return on, nil
}

func parseTime(text string) (int64, error) {
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(max(ms, entries.Always), entries.Ever), nil
	}
	// A plus sign that was not escaped arrives as a space.
	t, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
	if err != nil {
		return 0, Bad("give a time such as 2024-05-01T12:00:00Z, or epoch milliseconds")
	}
	return Millis(t), nil
}
