package pattern_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/patterntest"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/pattern"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/topology"
)

var seeds = flag.Uint64("seeds", 3000, "how many random patterns are compared with the naive matcher")

func TestRandomPatternsEqualANaiveMatcher(t *testing.T) {
	var matching, timingOut int
	for seed := range *seeds {
		rng := rand.New(rand.NewPCG(seed, 19))
		spec, records := patterntest.Random(rng), patterntest.Records(rng, 6+rng.IntN(14))
		want := spec.Naive(records)
		if want.Ambiguous {
			continue
		}
		require.Equal(t, want.Results, spec.Run(t, records, func() bool { return rng.IntN(4) == 0 }), "seed %d: %+v\n%v", seed, spec, records)
		all := strings.Join(want.Results, " ")
		matching, timingOut = matching+min(strings.Count(all, "s"), 1), timingOut+min(strings.Count(all, "time-out"), 1)
	}
	t.Logf("%d patterns matched, and %d timed out", matching, timingOut)
	assert.Greater(t, matching, int(*seeds)/2)
	assert.Greater(t, timingOut, int(*seeds)/5)
}

var in, out = topotest.Text("in"), topotest.Text("out")

func is(want string) func(string) bool { return func(v string) bool { return v == want } }

func finding(p pattern.Pattern[string]) *topology.Topology {
	top := topology.New()
	matches, _ := pattern.Find(kstream.From(top, in), "p", p)
	kstream.MapValues(matches, func(_ string, m pattern.Match[string]) (text string) {
		for _, e := range m {
			text += fmt.Sprint(e.Value, e.Time.Unix())
		}
		return text
	}).To(out)
	return top
}

var aThenB = pattern.Begin("a", is("a")).Next("b", is("b"))

func TestRecordsArePutInOrderOnDefaultSettings(t *testing.T) {
	d := topotest.Start(t, finding(aThenB), nil)
	topotest.Pipe(t, d, in, "k=b@100", "j=a@5", "k=a@1", "j=b@2", "null=a@3")
	topotest.Expect(t, d, out)
	topotest.Pipe(t, d, in, "x=x@221", "j=b@6")
	topotest.Expect(t, d, out, "k=a1b100")
	assert.Equal(t, processor.Counts{Read: 7, Written: 1, SetAside: 2, Late: 1, NullKeys: 1}, d.Counts())
}

func TestAnAbsenceMatchesWhenItsTimeIsUp(t *testing.T) {
	d := topotest.Start(t, finding(pattern.Begin("a", is("a")).NotFollowedBy("b", is("b")).Within(time.Minute).WithGrace(0)), nil)
	topotest.Pipe(t, d, in, "k=a@1", "j=a@2", "j=b@3", "x=x@60")
	topotest.Expect(t, d, out)
	topotest.Pipe(t, d, in, "x=x@61")
	got := topotest.Outputs(t, d, out)
	require.Len(t, got, 1)
	assert.Equal(t, []any{"k", "a1", int64(61)}, []any{got[0].Key, got[0].Value, got[0].Time.Unix()})
}

func TestARecordPastAKeysLimitIsABadOne(t *testing.T) {
	p := pattern.Begin("a", is("a")).FollowedBy("b", is("b")).Limit(2).WithGrace(0)
	records := topotest.Records("k=a@1", "k=a@2", "k=a@3", "k=b@4", "x=b@5")
	err := kappatest.Pipe(topotest.Start(t, finding(p), nil), in, records...)
	require.ErrorContains(t, err, "offset 2: its key has more than 2 partial matches")

	top := finding(p)
	top.OnBadRecord(func(*processor.RecordError) processor.Action { return processor.Skip })
	d := topotest.Start(t, top, nil)
	require.NoError(t, kappatest.Pipe(d, in, records...))
	topotest.Expect(t, d, out, "k=a1b4", "k=a2b4")
	assert.EqualValues(t, 1, d.Counts().Skipped)
}

func TestPartialMatchesTooLargeToStoreNameTheRemedy(t *testing.T) {
	d := topotest.Start(t, finding(pattern.Begin[string]("a", nil).Next("b", nil).Times(1, pattern.Unlimited).Consecutive().Next("c", is("c")).WithGrace(0)), nil)
	var err error
	for i := 0; err == nil && i < 20; i++ {
		err = kappatest.Pipe(d, in, processor.Record[string, string]{Key: "k", Value: strings.Repeat("x", 100_000), Time: time.Unix(int64(i), 0)})
	}
	require.ErrorContains(t, err, "bound its repeats")
}

func TestAPanicInAConditionLeavesThePartialMatchesAsTheyWere(t *testing.T) {
	top := finding(pattern.Begin("a", is("a")).FollowedBy("b", nil).If(func(v string, before pattern.Match[string]) bool {
		return v[0] == 'b' && (before[0].Time.Unix() == 1 || v[1] == 'b')
	}).WithGrace(0))
	top.OnBadRecord(func(*processor.RecordError) processor.Action { return processor.Skip })
	d := topotest.Start(t, top, nil)
	topotest.Pipe(t, d, in, "k=a@1", "k=a@2", "k=b@3", "k=bb@4", "x=x@5")
	topotest.Expect(t, d, out, "k=a1bb4", "k=a2bb4")
}

func TestAChangedPatternDoesNotMeetTheOldPartialMatches(t *testing.T) {
	d := topotest.Start(t, finding(aThenB), nil)
	topotest.Pipe(t, d, in, "k=a@1", "x=x@500")
	require.NoError(t, d.Deploy(finding(aThenB.Limit(5))))
	require.ErrorContains(t, d.Deploy(finding(aThenB.Times(2, 2))), "next b 2 to 2 times")
}

func TestMistakesAreNamed(t *testing.T) {
	a := pattern.Begin("a", is("a"))
	for want, p := range map[string]pattern.Pattern[string]{
		"the zero value":                   {},
		"needs a name of its own":          a.Next("a", nil),
		"every step is optional":           a.Optional(),
		"from 3 to 2 records":              a.Times(3, 2),
		"ends with NotNext":                a.NotNext("b", nil),
		"only a time limit can show":       a.NotFollowedBy("b", nil),
		"neither repeated nor optional":    a.NotNext("b", nil).Optional().Next("c", nil),
		"both sides of it":                 a.NotNext("b", nil).Next("c", nil).Optional(),
		"might never end":                  a.Skip(pattern.PastLast()),
		`skips to "b"`:                     a.Within(time.Second).Skip(pattern.ToFirst("b")),
		"the time limit is 0s":             a.Within(0),
		"the grace period is -1s":          a.WithGrace(-time.Second),
		"the limit is 0":                   a.Limit(0),
		"the condition given to If is nil": a.If(nil),
	} {
		_, err := kappatest.New(finding(p), kappatest.Config{})
		assert.ErrorContains(t, err, want)
	}
}
