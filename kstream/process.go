package kstream

import (
	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/op"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/store"
)

// Process runs a custom operator. build is called once for each task; it opens
// the stores listed here and returns the function that handles a record.
//
// With stores, a re-keyed input is first repartitioned under the processor's
// name, which drops and counts records without a key. The output has no serdes
// and counts as re-keyed; see [Stream.AssumePartitioned].
func Process[K, V, K2, V2 any](s Stream[K, V], name string,
	build func(ctx processor.Context, forward processor.Forward[K2, V2]) processor.Func[K, V], stores ...store.Store,
) Stream[K2, V2] {
	specs := make([]*core.StoreSpec, len(stores))
	for i, s := range stores {
		if s != nil {
			specs[i] = core.Handle[*core.StoreSpec](s.ID()).Get()
		}
	}
	return wrap(op.Process(s.inner(), name, build, specs))
}
