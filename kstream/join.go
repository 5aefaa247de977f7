package kstream

import (
	"errors"
	"time"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/operator/join"
	"github.com/kappa/kappa/internal/operator/windowing"
	"github.com/kappa/kappa/serde"
)

// JoinWindow says how close in event time two records must be to join.
type JoinWindow struct{ handle[join.Reach] }

// Within matches a left record at t with the right ones from t-before to t+after, both
// inclusive.
func Within(before, after time.Duration) JoinWindow {
	b, errBefore := span.Millis("the time before", before, 0)
	a, errAfter := span.Millis("the time after", after, 0)
	return hidden.In[JoinWindow](join.Reach{Before: b, After: a, Fault: errors.Join(errBefore, errAfter)})
}

// Forever matches records however far apart they are, for a [Join] of many to many with no window. No record is late, and
// every one is kept. To give them a time to live, use Within(ttl, ttl).
func Forever() JoinWindow { return hidden.In[JoinWindow](join.Forever) }

// WithGrace accepts records whose partition's watermark had passed their time by up to d. The
// default is two minutes, or none where both topics have a delay. Later records are set aside;
// [Stream.SplitLate] can take them out beforehand.
func (w JoinWindow) WithGrace(d time.Duration) JoinWindow {
	reach := w.inner()
	var err error
	reach.GraceStated = true
	reach.Grace, err = span.Millis("the grace period", d, 0)
	reach.Fault = errors.Join(reach.Fault, err)
	return hidden.In[JoinWindow](reach)
}

func (w JoinWindow) inner() join.Reach { return hidden.Get(w) }

// Join emits a record for each pair of a left and a right record with the same key within the
// window. It has the later of their times, and the left one's headers. Both streams are kept in a
// store of the given name for as long as they can match.
//
// A side that is re-keyed, or placed otherwise than the other, is repartitioned as name-left or
// name-right. Records without a key are set aside.
func Join[K, L, R, Out any](left Stream[K, L], right Stream[K, R], name string, within JoinWindow, joiner func(K, L, R) Out) Stream[K, Out] {
	return wrap(join.Streams(left.inner(), right.inner(), name, within.inner(), join.Inner(joiner)))
}

// LeftJoin is [Join], and also emits each left record that has no partner: once, when the
// watermark shows that none can come. One without a key is emitted at once.
func LeftJoin[K, L, R, Out any](left Stream[K, L], right Stream[K, R], name string, within JoinWindow, joiner func(K, L, serde.Optional[R]) Out) Stream[K, Out] {
	return wrap(join.Streams(left.inner(), right.inner(), name, within.inner(), join.Left(joiner)))
}

// OuterJoin is [LeftJoin] for both sides.
func OuterJoin[K, L, R, Out any](left Stream[K, L], right Stream[K, R], name string, within JoinWindow, joiner func(K, serde.Optional[L], serde.Optional[R]) Out) Stream[K, Out] {
	return wrap(join.Streams(left.inner(), right.inner(), name, within.inner(), join.Outer(joiner)))
}

// SplitLate parts the stream into the records that a join with this grace, or a versioned table
// with this history, accepts, and those that it would find late. The late ones are counted, and set
// aside unless something reads them.
func (s Stream[K, V]) SplitLate(grace time.Duration) (inTime, late Stream[K, V]) {
	ms, err := span.Millis("the grace period", grace, 0)
	accepted, dropped := windowing.SplitLate(s.inner(), ms, err)
	return wrap(accepted), wrap(dropped)
}

type handle[T any] = hidden.Value[T]
