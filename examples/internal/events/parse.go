package events

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/kappa/kappa/serde"
)

// maxKey is the longest key that kappa stores, in bytes.
const maxKey = 60_000

type object = map[string]json.RawMessage

// parser turns the lines of one file into events.
type parser struct {
	fields Fields
	clock  clock
	first  object
	// sawKey says that some line had the key field, if only as a null.
	sawKey bool
}

func (p *parser) parse(line []byte) (e Event, err error) {
	// encoding/json would replace bad bytes, and so make different keys equal.
	if !utf8.Valid(line) {
		return e, fmt.Errorf("%.60q is not UTF-8; save the file as UTF-8 or, if it is gzipped, end its name in .gz", line)
	}
	var o object
	err = json.Unmarshal(line, &o)
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return e, fmt.Errorf("%#.60q is not JSON (%w); write one whole object on each line", line, err)
	}
	if o == nil {
		return e, fmt.Errorf("%#.60q is not a JSON object; write one object on each line", line)
	}
	if p.first == nil {
		p.first = o
	}

	raw, ok := o[p.fields.Time]
	if !ok {
		return e, fmt.Errorf("there is no time field %q, only %s; add it, or name another with %s", p.fields.Time, names(o), cmp.Or(p.fields.TimeFlag, "-time"))
	}
	if e.At, err = p.clock.parse(raw); err != nil {
		return e, fmt.Errorf("the time in %q, %.60s, %w", p.fields.Time, raw, err)
	}
	if raw, ok = o[p.fields.Key]; ok {
		p.sawKey = true
		if e.Key, err = parseKey(raw); err != nil {
			return e, fmt.Errorf("the key in %q, %.60s, %w", p.fields.Key, raw, err)
		}
	}
	e.Line = string(line)
	return e, nil
}

// finish catches a misspelt key field, which no single line can show.
func (p *parser) finish() error {
	if p.first != nil && !p.sawKey {
		return fmt.Errorf("no line has the key field %q; name another with -key, such as one of %s", p.fields.Key, names(p.first))
	}
	return nil
}

func names(o object) string { return fmt.Sprintf("%q", slices.Sorted(maps.Keys(o))) }

// parseKey keeps a number or a boolean as its JSON text, so no digit is lost.
func parseKey(raw json.RawMessage) (key serde.Optional[string], err error) {
	text := string(raw)
	switch raw[0] {
	case 'n':
		return key, nil
	case '{', '[':
		return key, errors.New("is not a string, a number or a boolean; name another field with -key")
	case '"':
		err = json.Unmarshal(raw, &text)
	}
	if len(text) > maxKey {
		return key, fmt.Errorf("is longer than %d bytes; shorten it, or name another field with -key", maxKey)
	}
	return serde.Some(text), err
}
