package jsonl

import (
	"bytes"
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

// parser takes apart the lines of one file.
type parser struct {
	opts  Options
	clock clock
	first object
	// sawKey says that some line had the key field, if only as a null.
	sawKey bool
}

func (p *parser) parse(l *Line) error {
	o, err := parseObject([]byte(l.Text))
	if err != nil {
		return err
	}
	if p.first == nil {
		p.first = o
	}
	if field := p.opts.Time; field.Name != "" {
		raw, ok := o[field.Name]
		if !ok {
			return fmt.Errorf("there is no time field %q, only %s; add it, or name another with %s", field.Name, names(o), field.Flag)
		}
		if l.At, err = p.clock.parse(raw); err != nil {
			return fmt.Errorf("the time in %q, %.60s, %w", field.Name, raw, err)
		}
	}
	if field := p.opts.Key; field.Name != "" && o[field.Name] != nil {
		p.sawKey = true
		if l.Key, err = parseKey(o[field.Name], field.Flag); err != nil {
			return fmt.Errorf("the key in %q, %.60s, %w", field.Name, o[field.Name], err)
		}
	}
	return nil
}

func parseObject(text []byte) (o object, _ error) {
	// encoding/json would replace bad bytes, and so make different keys equal. NULs are what
	// UTF-16 looks like without its byte order mark.
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%.60q is not UTF-8 text; save the file as UTF-8", text)
	}
	err := json.Unmarshal(text, &o)
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case malformed && bytes.IndexByte(text, '\r') >= 0:
		return nil, fmt.Errorf("%.60q is not JSON (%w), and has a carriage return in it; end lines with LF or CRLF", text, err)
	case malformed:
		return nil, fmt.Errorf("%#.60q is not JSON (%w); write one whole object on each line, as jq -c does", text, err)
	case o == nil:
		return nil, fmt.Errorf("%#.60q is not a JSON object; write one object on each line, as jq -c '.[]' does with an array", text)
	}
	return o, nil
}

// finish catches a misspelt key field, which no single line can show.
func (p *parser) finish() error {
	if key := p.opts.Key; key.Name != "" && p.first != nil && !p.sawKey {
		return fmt.Errorf("no line has the key field %q; name another with %s, such as one of %s", key.Name, key.Flag, names(p.first))
	}
	return nil
}

func names(o object) string { return fmt.Sprintf("%q", slices.Sorted(maps.Keys(o))) }

// parseKey keeps a number or a boolean as its JSON text, so no digit is lost.
func parseKey(raw json.RawMessage, flag string) (key serde.Optional[string], err error) {
	text := string(raw)
	switch raw[0] {
	case 'n':
		return key, nil
	case '{', '[':
		return key, fmt.Errorf("is not a string, a number or a boolean; name another field with %s", flag)
	case '"':
		err = json.Unmarshal(raw, &text)
	}
	if len(text) > maxKey {
		return key, fmt.Errorf("is longer than %d bytes; shorten it, or name another field with %s", maxKey, flag)
	}
	return serde.Some(text), err
}
