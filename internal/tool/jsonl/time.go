package jsonl

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	// Numbers in this range are the years 1985 to 2128 as seconds, and early 1970
	// as milliseconds.
	minSeconds, maxSeconds = 5e8, 5e9
	// maxAhead is how far past its Kafka timestamp kappa accepts an event time.
	maxAhead = time.Hour
)

var (
	errFormat = errors.New(`is not a time; write RFC 3339 with a zone, as in "2013-01-01T11:00:00Z", or epoch milliseconds without quotes`)
	errPast   = errors.New("is before 1970, where event time begins; correct or remove the line")
	errFuture = errors.New("is more than an hour in the future, and would make the events after it late; correct or remove the line")
)

// clock reads the times of one file.
type clock struct {
	// fromZero says that the file has had a time just after the epoch, as made-up
	// data does. Small numbers are then taken at their word.
	fromZero bool
	zone     *time.Location
}

// parse returns a time in UTC. Its errors continue a sentence about the value.
func (c *clock) parse(raw json.RawMessage) (time.Time, error) {
	var t time.Time
	var err error
	if raw[0] == '"' {
		t, err = c.parseText(raw)
	} else {
		t, err = c.parseNumber(string(raw))
	}
	switch {
	case err != nil:
		return t, err
	case t.Before(time.UnixMilli(0)):
		return t, errPast
	case time.Until(t) > maxAhead:
		return t, errFuture
	}
	c.fromZero = c.fromZero || t.UnixMilli() < minSeconds
	return t.UTC(), nil
}

func (c *clock) parseText(raw json.RawMessage) (t time.Time, err error) {
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return t, err
	}
	// RFC 3339 allows lower case, and a space for the T. Go's layout does not.
	text = strings.Replace(strings.ToUpper(text), " ", "T", 1)
	// The others are ISO 8601's zones as strftime and PostgreSQL write them.
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"} {
		if t, err = time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err = time.ParseInLocation(layout, text, cmp.Or(c.zone, time.UTC)); err == nil {
			return t, c.checkLocal(t, layout, text)
		}
	}
	return t, errFormat
}

// ErrNoZone is the cause for a time that needs [Options.Zone].
var ErrNoZone = errors.New(`has no zone; write RFC 3339 with a zone, as in "2013-01-01T11:00:00Z"`)

// checkLocal refuses a time of day that its zone has twice, or not at all, as the clocks change.
func (c *clock) checkLocal(t time.Time, layout, text string) error {
	if c.zone == nil {
		return ErrNoZone
	}
	shown := func(shift time.Duration) bool { return strings.HasPrefix(text, t.Add(shift).Format(layout)) }
	if layout != time.DateOnly && (!shown(0) || shown(time.Hour) || shown(-time.Hour)) {
		return fmt.Errorf("is skipped or repeated in %v, where the clocks change then; add its offset, as in -05:00", c.zone)
	}
	return nil
}

func (c *clock) parseNumber(text string) (t time.Time, err error) {
	// A float64 holds every millisecond that is accepted exactly.
	ms, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil:
		return t, errFormat
	case ms < 0:
		return t, errPast
	case ms >= maxSeconds*1000:
		return t, errors.New("is far in the future as epoch milliseconds; divide microseconds by 1000, and nanoseconds by 1000000")
	case ms >= minSeconds && ms < maxSeconds && !c.fromZero:
		return t, fmt.Errorf("looks like epoch seconds (%s), but numbers are read as milliseconds; multiply by 1000, or write RFC 3339 if 1970 is meant",
			time.Unix(int64(ms), 0).UTC().Format(time.RFC3339))
	}
	return time.UnixMilli(int64(ms)), nil
}
