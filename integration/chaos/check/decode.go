package check

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/integration/chaos/spec"
)

// decode returns what a record says. A malformed one gives a fact that nothing calls for.
func decode(topic string, r *kgo.Record) (f fact) {
	key, value := &cursor{rest: r.Key}, &cursor{rest: r.Value}
	switch topic {
	case spec.Entries, spec.Streaks, spec.Rises, spec.Rated:
		order, result, _ := strings.Cut(string(r.Value), " ")
		f = fact{string(r.Key) + " " + order, result}
	case spec.Bills:
		// The rows that were looked up are for checkBills.
		fields := strings.Fields(string(r.Value))
		if value.bad = len(fields) != 4; !value.bad {
			f = fact{string(r.Key) + " " + fields[0], fields[1]}
		}
	case spec.Late, spec.Matches, spec.Leads:
		f = fact{id: string(r.Key) + " " + string(r.Value)}
	case spec.Totals, spec.Bursts, spec.Traffic:
		account := string(key.take(len(r.Key) - 8))
		f = fact{windowID(account, key.int64()), fmt.Sprint(value.int64())}
	case spec.Heard:
		account := string(key.take(len(r.Key) - 8))
		f = fact{id: windowID(account, key.int64()) + " " + string(r.Value)}
	case spec.Sprees:
		account, last, first := string(key.take(len(r.Key)-16)), key.int64(), key.int64()
		f = fact{sessionID(account, first, last), fmt.Sprint(value.int64())}
	case spec.SetAside:
		f = asideRecord(r, value)
	case spec.TimersLog:
		tag, due := string(key.take(1)), key.time()
		key.bad = key.bad || tag != "t"
		f = fact{windowID(string(key.rest), due), string(r.Value)}
	case spec.CustomersLog:
		f = fact{string(r.Key), value.eventID(r.Value)}
	case spec.BalancesLog, spec.StreaksLog, spec.Profiles:
		f = fact{string(r.Key), string(r.Value)}
	case spec.WindowsLog:
		tag, last, start := string(key.take(1)), key.time(), key.time()
		key.bad = key.bad || tag != "w" || last != start+size-1
		f = fact{windowID(string(key.rest), start), fmt.Sprint(value.int64())}
	case spec.WaitingLog:
		f = waitingRow(key, value)
	}
	if key.bad || value.bad {
		f = fact{fmt.Sprintf("malformed %q", r.Key), string(r.Value)}
	}
	return f
}

func waitingRow(key, value *cursor) fact {
	side := string(key.take(1))
	if side == "x" {
		expiry := key.time()
		return fact{"expiry of " + heldID(string(key.take(1)), key), fmt.Sprint(expiry)}
	}
	for range 3 { // flags and origins
		value.number()
	}
	return fact{heldID(side, key), value.eventID(value.field())}
}

// asideRecord requires a cause, whatever its words.
func asideRecord(r *kgo.Record, value *cursor) fact {
	h := map[string]string{}
	for _, header := range r.Headers {
		h[header.Key] = string(header.Value)
	}
	value.bad = h["kappa-error"] == ""
	// A step that the application cannot name has a number.
	step := strings.TrimRight(h["kappa-node"], "-0123456789")
	f := fact{asideID(step, h["kappa-topic"]+"/"+h["kappa-partition"]+"@"+h["kappa-offset"]), spec.None}
	if r.Value != nil {
		f.value = value.eventID(r.Value)
	}
	return f
}

func heldID(side string, key *cursor) string {
	account := string(key.take(int(key.unsigned(2))))
	return waitingID(side, account, key.time())
}

// cursor reads fields in turn, and notes if one is missing.
type cursor struct {
	rest []byte
	bad  bool
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.bad = true
		return nil
	}
	field := c.rest[:n]
	c.rest = c.rest[n:]
	return field
}

func (c *cursor) unsigned(bytes int) (n uint64) {
	for _, b := range c.take(bytes) {
		n = n<<8 | uint64(b)
	}
	return n
}

// eventID reads a field that has been taken.
func (c *cursor) eventID(field []byte) string {
	var e spec.Event
	if json.Unmarshal(field, &e) != nil {
		c.bad = true
	}
	return e.ID
}

func (c *cursor) int64() int64 { return int64(c.unsigned(8)) }

func (c *cursor) time() int64 { return int64(c.unsigned(8) ^ 1<<63) }

func (c *cursor) field() []byte { return c.take(c.number() - 1) }

func (c *cursor) number() int {
	n, width := binary.Uvarint(c.rest)
	c.bad = c.bad || width == 0
	c.take(width)
	return int(n)
}
