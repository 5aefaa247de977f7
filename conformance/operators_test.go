package conformance

import "slices"

// operator says how one of the topologies is compared.
type operator struct {
	name   string
	topics []string
	// rekeys says that the left input is a stream, whose keys a scenario may change.
	rekeys bool
	form   form
	// windowed gives Java's outputs the time that kappa's must have: their window's last instant.
	windowed bool
	// differences select the records that Java is not given.
	differences []difference
	// naive is the reference for the whole scenario. Every operator with differences has one.
	naive func(scenario) []output
	// naiveForm is the form for the reference, if it is stricter than form.
	naiveForm form
}

func (op operator) named(names ...string) (all []*operator) {
	for _, name := range names {
		each := op
		each.name = name
		all = append(all, &each)
	}
	return all
}

var (
	one, two = []string{left}, []string{left, right}

	operators = slices.Concat(
		operator{topics: one, form: sequence}.named(
			"filter", "map", "map-values", "flat-map", "flat-map-values", "select-key", "peek", "branch", "table", "table-map-values"),
		operator{topics: one, rekeys: true, form: sequence}.named("count", "reduce", "to-table"),
		operator{topics: one, rekeys: true, form: sequence, naive: naiveRepartition, differences: []difference{keyless}}.named("repartition"),
		operator{topics: two, rekeys: true, form: sequence}.named("merge", "stream-table-inner", "stream-table-left", "global-inner", "global-left"),
		operator{topics: one, rekeys: true, form: realDeletes}.named("aggregate"),
		operator{topics: two, rekeys: true, form: realDeletes}.named("cogroup"),
		operator{topics: one, form: realDeletes}.named("table-filter"),
		operator{topics: one, form: sequence}.named("regroup-count", "regroup-reduce", "regroup-aggregate"),
		operator{topics: two, form: realDeletes}.named("table-table-inner", "table-table-left", "table-table-outer"),
		operator{topics: two, form: untimedChanges, naive: naiveForeignKey, naiveForm: changes}.named("foreign-key-inner", "foreign-key-left"),

		windowed(byKey, naiveTimeWindows, keylessAhead).named("tumbling", "hopping", "tumbling-final", "hopping-final"),
		windowed(lastTable, naiveSliding, scenario.late).named("sliding"),
		// Kafka Streams can give a second final result. The reference holds kappa to one.
		operator{
			topics: one, rekeys: true, form: lastTable, windowed: true,
			naive: naiveSliding, naiveForm: multiset, differences: []difference{scenario.late},
		}.named("sliding-final"),
		windowed(lastTable, naiveSessions, scenario.late).named("session"),
		windowed(multiset, naiveSessions, lastMoment).named("session-final"),
		operator{topics: one, form: realDeletesByKey, naive: naiveSuppress, differences: []difference{keylessAhead, outOfOrder}}.named("suppress"),

		operator{
			topics: two, form: realDeletes,
			naive: naiveVersioned, naiveForm: changes, differences: []difference{keylessAhead, behindForgottenDelete(left)},
		}.named("versioned"),
		timedJoin(naiveStreamJoin, behindEitherSide).named("stream-stream-inner"),
		timedJoin(naiveStreamJoin, behindEitherSide, unmatchedAtOnce).named("stream-stream-left", "stream-stream-outer"),
		timedJoin(naiveAsOf, keylessVersionAhead, behindForgottenDelete(right), racingLookup).named("as-of-inner", "as-of-left"),
	)
)

func windowed(f form, naive func(scenario) []output, differences ...difference) operator {
	return operator{topics: one, rekeys: true, form: f, windowed: true, naive: naive, differences: differences}
}

func timedJoin(naive func(scenario) []output, differences ...difference) operator {
	return operator{topics: two, rekeys: true, form: multiset, naive: naive, differences: differences}
}
