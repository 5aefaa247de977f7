package check

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/integration/chaos/spec"
)

// found returns the kind and topic of each finding.
func found(t *testing.T, log Log) []string {
	report, err := Check(log)
	require.NoError(t, err)
	var all []string
	for _, f := range report.Findings {
		all = append(all, string(f.Kind)+" "+f.Topic)
	}
	return all
}

func TestSoundResultsPass(t *testing.T) {
	report, err := Check(sound(t))
	require.NoError(t, err)
	assert.Empty(t, report.Findings)
	assert.Equal(t, 1, report.LateByIdleness)
}

func TestALossIsReported(t *testing.T) {
	for _, topic := range Results {
		log := sound(t)
		log[topic] = log[topic][:len(log[topic])-1]
		assert.Equal(t, []string{"lost " + topic}, slices.Compact(found(t, log)))
	}
}

func TestEveryResultAndSetAsideRecordIsOwedOnce(t *testing.T) {
	for _, topic := range slices.Concat(Outputs, []string{spec.SetAside}) {
		for i := range sound(t)[topic] {
			log := sound(t)
			log[topic] = append(log[topic], log[topic][i])
			assert.Equal(t, []string{"duplicated " + topic}, slices.Compact(found(t, log)), "record %d", i)

			log = sound(t)
			log[topic] = slices.Delete(log[topic], i, i+1)
			assert.Len(t, slices.Compact(found(t, log)), 1, "without record %d of %s", i, topic)
		}
	}
}

func TestAWrongValueIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		topic  string
		index  int
		record *kgo.Record
	}{
		"a balance":                       {spec.Entries, 1, text("a", "o2 2 701")},
		"a total":                         {spec.Totals, 0, text("a"+number(2000), number(500))},
		"a stored balance":                {spec.BalancesLog, 1, text("a", `{"count":3,"sum":13}`)},
		"a missing tombstone":             {spec.BalancesLog, 3, text("gone", "{}")},
		"an open window":                  {spec.WindowsLog, 1, text("w"+stamp(59_999)+stamp(58_000)+"a", number(4))},
		"a malformed row":                 {spec.WindowsLog, 0, text("w", "")},
		"a session":                       {spec.Sprees, 0, text("a"+number(3700)+number(3000), number(5))},
		"a sliding window":                {spec.Bursts, 1, text("a"+number(4000), number(20))},
		"a streak that did not expire":    {spec.Streaks, 3, text("a", "o3 3")},
		"a row that did not expire":       {spec.StreaksLog, 1, text("expired", "{}")},
		"a version that came too late":    {spec.Rated, 0, text("a", "o1 r2")},
		"a version that was deleted":      {spec.Rated, 2, text("a", "o3 r2")},
		"a fee":                           {spec.Bills, 0, text("a", "o1 6 c1 t2")},
		"another key's customer":          {spec.Bills, 0, text("a", "o1 5 c3 t2")},
		"a table that went back":          {spec.Bills, 3, text("a", "o4 1 c1 none")},
		"a global row that was not found": {spec.Bills, 0, text("a", "o1 5 c1 none")},
		"a global row from nowhere":       {spec.Bills, 3, text("a", "o4 1 c2 t1")},
		"a stale global row":              {spec.Bills, 4, text("a", "o5 3 c2 t1")},
		"a table's stored row":            {spec.CustomersLog, 0, text("a", `{"id":"c1"}`)},
		"a table join":                    {spec.Profiles, 2, text("a", "c2 30 n2")},
		"an old foreign key":              {spec.Profiles, 2, text("a", "c2 70 n1")},
		"a deleted foreign row":           {spec.Profiles, 1, text("y", "c3 0 n1")},
		"a missing correction":            {spec.Traffic, 1, text("a"+number(60_000), number(1))},
		"another record set aside":        {spec.SetAside, 0, aside(spec.Waiting, spec.Orders, 3, "o3")},
	} {
		log := sound(t)
		log[c.topic][c.index] = c.record
		assert.Equal(t, []string{"wrong " + c.topic}, found(t, log), name)
	}
}

func TestAResultThatNothingCallsForIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		topic  string
		record *kgo.Record
	}{
		"part of a session":         {spec.Sprees, text("a"+number(3000)+number(3000), number(5))},
		"an empty sliding window":   {spec.Bursts, text("a"+number(5501), number(0))},
		"a cancelled timer":         {spec.Streaks, text("a", "quiet@4000 1")},
		"a timer that stayed":       {spec.TimersLog, text("t"+stamp(8000)+"a", "")},
		"a pair with a late record": {spec.Leads, text("a", "v1 v4")},
		"a record within the grace": {spec.SetAside, aside(spec.Leads, spec.Visits, 2, "v3")},
	} {
		log := sound(t)
		log[c.topic] = append(log[c.topic], c.record)
		assert.Equal(t, []string{"wrong " + c.topic}, found(t, log), name)
	}
}

func TestEachPingNeedsExactlyOneFate(t *testing.T) {
	for name, c := range map[string]struct {
		results []string
		want    Kind
	}{
		"neither counted nor set aside": {[]string{"g1"}, Lost},
		"counted and set aside":         {[]string{"g1 g2 g3"}, Wrong},
		"counted though it is late":     {[]string{"g1 g2 g4"}, Wrong},
		"counted twice":                 {[]string{"g1 g2 g2"}, Duplicated},
		"in a window that closed twice": {[]string{"g1", "g2"}, Duplicated},
	} {
		log := sound(t)
		log[spec.Heard] = log[spec.Heard][1:]
		for _, ids := range c.results {
			log[spec.Heard] = append(log[spec.Heard], text("d"+number(2000), ids))
		}
		assert.Equal(t, []string{string(c.want) + " " + spec.Heard}, found(t, log), name)
	}
}

func TestBillsOutOfOrderAreReported(t *testing.T) {
	log := sound(t)
	bills := log[spec.Bills]
	bills[2], bills[3] = bills[3], bills[2]
	assert.Equal(t, []string{"wrong " + spec.Bills}, found(t, log))
}

func TestASettledOrderMustFindTheLastCustomer(t *testing.T) {
	log := sound(t)
	copy(log[spec.Bills][1:], []*kgo.Record{text("a", "o2 2 c1 t1"), text("a", "o3 7 c1 t1"), text("a", "o4 1 c1 none")})
	assert.Empty(t, found(t, log))
	log[spec.Bills][4] = text("a", "o5 3 c1 t2")
	assert.Equal(t, []string{"wrong " + spec.Bills}, found(t, log))
}

func TestASetAsideRecordNeedsItsCause(t *testing.T) {
	log := sound(t)
	r := log[spec.SetAside][0]
	r.Headers = slices.DeleteFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == "kappa-error" })
	assert.Equal(t, []string{"wrong " + spec.SetAside, "lost " + spec.SetAside}, found(t, log))
}

func TestOnlyBadOutputIsCertainBeforeTheEnd(t *testing.T) {
	log := sound(t)
	log[spec.Matches][0] = text("a", "o1 none")
	log[spec.BalancesLog] = log[spec.BalancesLog][:1]
	log[spec.Traffic] = log[spec.Traffic][:1]
	report, err := Check(log)
	require.NoError(t, err)
	assert.Greater(t, len(report.Findings), 2)
	require.Len(t, report.Certain(), 1)
	assert.Equal(t, "a o1 none", report.Certain()[0].ID)
}

func TestAnExpiredBlockMayStayOnlyBehindOneThatIsNot(t *testing.T) {
	stem := "r\x00\x01z" + stamp(1000) + string(make([]byte, 16))
	block := string(rune(len(stem)+1)) + stem + "\x01"
	for serial, want := range map[uint64][]string{6: {"wrong " + spec.WaitingLog}, 8: nil} {
		log := sound(t)
		log[spec.WaitingLog] = append(log[spec.WaitingLog], text("br"+number(serial), block))
		assert.Equal(t, want, found(t, log))
	}
}
