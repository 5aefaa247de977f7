package control

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRecords(f *testing.F) {
	f.Add((&Intent{Operation: Reset, Offsets: Offsets{"in": {0: 5}}}).Record().Value)
	f.Add((&Imported{Ends: Offsets{"log": {1: 2}}}).Record().Value)
	f.Add([]byte(`{"version":1,"app":"a","nodes":[{"name":"in"},{"inputs":[0]}],"subs":[{"id":"in","inputs":[{"topic":"in"}]}],"internal":[{"topic":"t","store":"key-value"}]}`))
	f.Fuzz(func(t *testing.T, b []byte) {
		log := Log{{IntentKey, b}, {ImportedKey, b}, {ManifestKey, b}}
		if i, _ := log.Intent(); i != nil {
			again, err := Log{i.Record()}.Intent()
			require.NoError(t, err)
			require.Equal(t, i.Offsets.Flat(), again.Offsets.Flat())
		}
		if i, _ := log.Imported(); i != nil {
			require.Equal(t, i.Ends.Flat(), Nest(i.Ends.Flat()).Flat())
		}
		if m, _ := log.Manifest(); m != nil {
			again, err := Log{{ManifestKey, m.Encode()}}.Manifest()
			require.NoError(t, err)
			require.Equal(t, m.InputTopics(), again.InputTopics())
			require.Equal(t, m.Steps(), again.Steps())
			require.Equal(t, m.Derivations(true), again.Derivations(true))
		}
	})
}
