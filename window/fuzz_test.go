package window_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/window"
)

func FuzzKeys(f *testing.F) {
	f.Add([]byte("key\x00\x00\x00\x00\x00\x00\x27\x10\x00\x00\x00\x00\x00\x00\x03\xe8"))
	f.Fuzz(func(t *testing.T, src []byte) {
		ctx := &serde.Context{IsKey: true}
		for _, spec := range []window.Spec{
			window.Tumbling(time.Second), window.Hopping(time.Minute, time.Second), window.Sliding(time.Second), window.Session(time.Second, 0), window.Days(time.UTC),
		} {
			keys := window.KeySerde(spec, serde.String())
			if k, err := keys.Decode(ctx, src); err == nil {
				again, err := keys.Append(ctx, nil, k)
				require.NoError(t, err)
				require.Equal(t, src, again, "%v", spec)
			}
		}
		nth := window.NthSerde(serde.String())
		if k, err := nth.Decode(ctx, src); err == nil {
			again, err := nth.Append(ctx, nil, k)
			require.NoError(t, err)
			require.Equal(t, src, again)
		}
	})
}
