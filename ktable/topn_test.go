package ktable_test

import (
	"cmp"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

func longest(n int) *topology.Topology {
	top := topology.New()
	rankings := ktable.TopN(ktable.From(top, left, "rows"), "top", n, serde.String(), func(_, v string) (string, int) { return v[:1], len(v) })
	ktable.MapValues(rankings, func(_ string, rows []ktable.Ranked[string, string]) string { return fmt.Sprint(rows) }).To(out)
	return top
}

func ExampleTopN() {
	t := topology.New()
	words := ktable.From(t, left, "words")
	longestByInitial := ktable.TopN(words, "longest", 1, serde.String(), func(_, word string) (string, int) { return word[:1], len(word) })
	ktable.MapValues(longestByInitial, func(_ string, top []ktable.Ranked[string, string]) string { return top[0].Value }).To(out)

	d, err := kappatest.New(t, kappatest.Config{})
	if err == nil {
		err = write(d, left, "1=ant", "2=antelope", "3=ape", "2=bee", "2=null")
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(kappatest.Read(d, out))
	// Output: [a=ant a=antelope a=ant b=bee b=null] <nil>
}

func TestARankingEqualsASortOfItsTableAfterEveryChange(t *testing.T) {
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 5))
		n, rows, got := 1+rng.IntN(5), map[string]string{}, map[string]string{}
		d := topotest.Start(t, longest(n), map[string]int32{"left": 2})
		for range 80 {
			key, value := fmt.Sprint(rng.IntN(12)), strings.Repeat(string(rune('a'+rng.IntN(2))), 1+rng.IntN(5))
			if rows[key] = value; rng.IntN(4) == 0 {
				delete(rows, key)
				value = "null"
			}
			if require.NoError(t, write(d, left, key+"="+value)); rng.IntN(10) == 0 {
				require.NoError(t, d.Restart())
			}
			for _, o := range topotest.Outputs(t, d, out) {
				if got[o.Key] = o.Value; o.Value == "" {
					delete(got, o.Key)
				}
			}
			groups, want := map[string][]ktable.Ranked[string, string]{}, map[string]string{}
			for _, key := range slices.SortedFunc(maps.Keys(rows), func(a, b string) int { return cmp.Or(len(rows[b])-len(rows[a]), cmp.Compare(a, b)) }) {
				if g := rows[key][:1]; len(groups[g]) < n {
					groups[g] = append(groups[g], ktable.Ranked[string, string]{Key: key, Value: rows[key]})
					want[g] = fmt.Sprint(groups[g])
				}
			}
			require.Equal(t, want, got, "seed %d", seed)
		}
	}
}

func TestARankingNeedsAFewRows(t *testing.T) {
	_, err := kappatest.New(longest(0), kappatest.Config{})
	require.ErrorContains(t, err, "give from 1 to 10000")
}

func TestAJoinWithNoWindowHasNoUnmatchedRecords(t *testing.T) {
	top := topology.New()
	kstream.LeftJoin(kstream.From(top, left), kstream.From(top, right), "j", kstream.Forever(), leftOf)
	_, err := kappatest.New(top, kappatest.Config{})
	require.ErrorContains(t, err, "never known to have no partner")
}
