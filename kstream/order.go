package kstream

import (
	"time"

	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/operator/windowing"
)

// OrderByTime holds records in a store of the given name, and releases each task's by
// event time, then by their position in the source. That order is a function of the log,
// so logic that depends on order gives the same answer in a replay. It lasts until the
// next merge, processor or repartition, so change keys before this step, not after.
//
// A record is released once the watermark has passed its time by grace, and is late if
// its source partition's watermark had already done so when it was read. Late records
// go to the second stream, and are set aside if nothing reads that.
func OrderByTime[K, V any](s Stream[K, V], name string, grace time.Duration) (ordered, late Stream[K, V]) {
	ms, err := span.Millis("the grace period", grace, 0)
	inOrder, tooLate := windowing.Order(s.inner(), name, ms, true, err)
	return wrap(inOrder), wrap(tooLate)
}
