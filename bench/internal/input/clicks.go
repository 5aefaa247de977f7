package input

import (
	"fmt"
	"strconv"
	"time"

	"github.com/kappa/kappa/partitioner"
)

// The numbers of keys that clicks are drawn from.
const (
	FewKeys  = 10_000
	ManyKeys = 1_000_000
)

// AdOf returns the ad in the i-th click's value, which is unrelated to its key.
func AdOf(i int) []byte { return Key(draw(i, 1, FewKeys)) }

// ClickValue returns about 90 bytes of JSON.
func ClickValue(i int) []byte {
	v := strconv.AppendInt(append(make([]byte, 0, 96), `{"id":`...), int64(i), 10)
	v = append(append(v, `,"ad":"`...), AdOf(i)...)
	v = strconv.AppendInt(append(v, `","time":`...), TimeOf(i), 10)
	v = strconv.AppendInt(append(v, `,"page":"/items/`...), int64(draw(i, 2, 1_000_000)), 10)
	v = strconv.AppendInt(append(v, `","cost":`...), int64(draw(i, 3, 1000)), 10)
	return append(v, '}')
}

func click(i, keys int) Record {
	key := draw(i, 0, keys)
	if i < keys {
		key = int(int64(i) * 2_147_483_647 % int64(keys)) // a prime, so each key comes once
	}
	return Record{Topic: "clicks", Key: Key(key), Value: ClickValue(i), Time: TimeOf(i)}
}

// Clicks is n records. The first have each of so many keys once, and the rest draw them evenly.
func Clicks(n, keys int) Input {
	return Input{Name: fmt.Sprintf("clicks-%d-%d", keys, n), Topics: []string{"clicks"}, Records: func(yield func(Record) bool) {
		for i := range n {
			if !yield(click(i, keys)) {
				return
			}
		}
	}}
}

// ClosedClicks is n clicks, and then a record for each partition that is late enough to close their windows.
func ClosedClicks(n int) Input {
	return Input{Name: fmt.Sprint("closed-", n), Topics: []string{"clicks"}, Records: func(yield func(Record) bool) {
		for r := range Clicks(n, min(FewKeys, n/10)).Records {
			if !yield(r) {
				return
			}
		}
		for key, p := 0, int32(0); p < Partitions; key++ {
			if partitioner.Murmur2().Partition(Key(key), Partitions) != p {
				continue
			}
			if p++; !yield(Record{Topic: "clicks", Key: Key(key), Value: ClickValue(n), Time: TimeOf(n) + 2*time.Minute.Milliseconds()}) {
				return
			}
		}
	}}
}

// Row returns a table's value for a key's number.
func Row(key int) []byte { return ClickValue(key) }

// Lookups is a table's rows, and after them n clicks on their keys.
func Lookups(rows, n int) Input {
	return Input{Name: fmt.Sprintf("lookups-%d-%d", rows, n), Topics: []string{"table", "clicks"}, Records: func(yield func(Record) bool) {
		for key := range rows {
			if !yield(Record{Topic: "table", Key: Key(key), Value: Row(key), Time: Epoch - 1}) {
				return
			}
		}
		Clicks(n, rows).Records(yield)
	}}
}

// Pairs is n records of two streams. Each left record has a key of its own, and every other one
// is followed within four seconds by a right record with that key.
func Pairs(n int) Input {
	// Records come in threes: left, left, right. A lag that is a multiple of three gives no left record two partners.
	lags := [...]int{0, 3000, 12_000}
	return Input{Name: fmt.Sprint("pairs-", n), Topics: []string{"left", "right"}, Records: func(yield func(Record) bool) {
		for i := range n {
			r := Record{Topic: "left", Key: Key(scatter(i)), Value: ClickValue(i), Time: TimeOf(i)}
			if i%3 == 2 {
				r.Topic = "right"
				if partner := 3 * (i/3 - lags[i/3%3]); partner >= 0 {
					r.Key = Key(scatter(partner))
				}
			}
			if !yield(r) {
				return
			}
		}
	}}
}

// scatter permutes the numbers of nine digits, so that unique keys do not arrive sorted.
func scatter(i int) int { return int(int64(i) * 387_420_489 % 1_000_000_000) }
