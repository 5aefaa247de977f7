// Package check works out by plain loops what the chaos run's application must have
// committed, and compares that with what it did. It imports nothing of kappa: its rules
// are those of docs/time.md, and its formats those of docs/formats.md.
package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/integration/chaos/spec"
)

// The topics that a [Log] needs.
var (
	Inputs = []string{spec.Orders, spec.Payments, spec.Rates, spec.Customers, spec.Plans, spec.Tariffs, spec.Visits, spec.Pings}
	// Outputs have each result once.
	Outputs = []string{
		spec.Entries, spec.Totals, spec.Late, spec.Matches, spec.Bills, spec.Sprees, spec.Bursts,
		spec.Streaks, spec.Rises, spec.Rated, spec.Leads, spec.Heard,
	}
	// Tables are outputs of which each key's last value counts.
	Tables     = []string{spec.Profiles, spec.Traffic}
	Changelogs = []string{spec.BalancesLog, spec.WindowsLog, spec.WaitingLog, spec.StreaksLog, spec.TimersLog, spec.CustomersLog}
	// Results is all that the application writes and the checker reads.
	Results = slices.Concat(Outputs, Tables, []string{spec.SetAside}, Changelogs)
)

// Log is the committed records of each topic, with each partition's in order.
type Log map[string][]*kgo.Record

// Kind is a way to be wrong.
type Kind string

// The kinds of finding.
const (
	Lost       Kind = "lost"
	Duplicated Kind = "duplicated"
	Wrong      Kind = "wrong"
)

// Finding is one difference from what the input calls for.
type Finding struct {
	Kind              Kind
	Topic, ID, Detail string
}

func (f Finding) String() string {
	return fmt.Sprintf("%s in %s: %s: %s", f.Kind, f.Topic, f.ID, f.Detail)
}

// Report is the outcome of [Check].
type Report struct {
	Findings []Finding
	// Checked is the records of each input and output, and the live rows of each table and changelog.
	Checked map[string]int
	// LateByIdleness is the records that were set aside although a replay would accept them.
	LateByIdleness int
}

// Certain returns the findings that stand even if the application has not caught up.
func (r Report) Certain() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool {
		return f.Kind == Lost || keepsLast(f.Topic)
	})
}

func keepsLast(topic string) bool {
	return slices.Contains(Tables, topic) || slices.Contains(Changelogs, topic)
}

// fact is a result or a row: what it is about, and what it says.
type fact struct{ id, value string }

// Check compares the outputs and the changelogs' final contents with the inputs. An error
// means that the input itself is unfit.
func Check(log Log) (Report, error) {
	report, in := Report{Checked: map[string]int{}}, map[string]stream{}
	for _, topic := range Inputs {
		s, err := parse(topic, log[topic])
		if err != nil {
			return Report{}, err
		}
		in[topic], report.Checked[topic] = s, len(s.events)
	}
	want := expect(in)
	report.LateByIdleness = want.pings(in[spec.Pings], log[spec.SetAside])
	report.Findings = checkBills(in, log[spec.Bills])
	for _, topic := range Results {
		records := log[topic]
		if keepsLast(topic) {
			records = live(records)
		}
		switch topic {
		case spec.Heard:
			records = itemise(records)
		case spec.WaitingLog:
			records = unpack(records, min(in[spec.Orders].watermark, in[spec.Payments].watermark))
		case spec.WindowsLog:
			// How far results have been emitted is the one row that the input does not decide.
			records = slices.DeleteFunc(records, func(r *kgo.Record) bool { return string(r.Key) == "c" })
		}
		report.Checked[topic] = len(records)
		report.Findings = append(report.Findings, compare(topic, want[topic], records)...)
	}
	return report, nil
}

// live returns the last record of each key in each partition, unless it is a tombstone.
func live(records []*kgo.Record) []*kgo.Record {
	type row struct {
		partition int32
		key       string
	}
	last := map[row]*kgo.Record{}
	for _, r := range records {
		if at := (row{r.Partition, string(r.Key)}); r.Value == nil {
			delete(last, at)
		} else {
			last[at] = r
		}
	}
	return slices.SortedFunc(maps.Values(last), func(a, b *kgo.Record) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
}

func compare(topic string, want []fact, got []*kgo.Record) []Finding {
	var findings []Finding
	owed := map[string][]string{}
	for _, f := range want {
		owed[f.id] = append(owed[f.id], f.value)
	}
	for _, r := range got {
		f := decode(topic, r)
		note := func(kind Kind, detail string) {
			findings = append(findings, finding(kind, topic, f.id, f.value, r, detail))
		}
		values, known := owed[f.id]
		switch i := slices.Index(values, f.value); {
		case i >= 0:
			owed[f.id] = slices.Delete(values, i, i+1)
		case !known:
			note(Wrong, "which the input does not call for")
		case len(values) == 0:
			note(Duplicated, "after an earlier one")
		default:
			note(Wrong, fmt.Sprintf("want %q", values[0]))
			owed[f.id] = values[1:]
		}
	}
	var lost []Finding
	for id, values := range owed {
		for _, value := range values {
			lost = append(lost, Finding{Lost, topic, id, fmt.Sprintf("want %q", value)})
		}
	}
	slices.SortStableFunc(lost, func(a, b Finding) int { return cmp.Compare(a.ID, b.ID) })
	return append(findings, lost...)
}

func finding(kind Kind, topic, id, value string, r *kgo.Record, detail string) Finding {
	return Finding{kind, topic, id, fmt.Sprintf("%q at %d/%d, %s", value, r.Partition, r.Offset, detail)}
}
