package op

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// bound is a serde as a section's codec.
type bound[T any] struct{ serde.Serde[T] }

func (b bound[T]) Append(dst []byte, v T) ([]byte, error) {
	return b.Serde.Append(new(serde.Context), dst, v)
}
func (b bound[T]) Decode(src []byte) (T, error) { return b.Serde.Decode(new(serde.Context), src) }

// settles requires that what decodes at all is the same after one more round.
func settles[T any](t *testing.T, codec state.Codec[T], src []byte) {
	v, err := codec.Decode(src)
	if err != nil {
		return
	}
	b, err := codec.Append(nil, v)
	require.NoError(t, err)
	again, err := codec.Decode(b)
	require.NoError(t, err, "%T", codec)
	same, err := codec.Append(nil, again)
	require.NoError(t, err)
	require.Equal(t, b, same, "%T", codec)
}

func FuzzRows(f *testing.F) {
	for _, seed := range []string{"", "\x01\x02a", "\x02a\x02b", "\x02a\x01\x05\x01\x02v", "\x00\x05\x00\x02v\x02h\x00", "\x05\x05\x03\x02o\x02n"} {
		f.Add([]byte(seed))
	}
	text := serde.String()
	f.Fuzz(func(t *testing.T, src []byte) {
		values := core.NewCodec(new(core.Node), text, "", false)
		settles[held[string]](t, &holder[string]{values: values}, src)
		settles[heldChange[string]](t, &suppress[string, string]{values: values, wantOld: true}, src)
		settles[int64](t, instant{}, src)
		settles[request](t, bound[request]{requestSerde{}}, src)
		settles[reply[string]](t, bound[reply[string]]{replySerde[string]{text}}, src)
		settles[referrer[string, string]](t, bound[referrer[string, string]]{referrerSerde[string, string]{text, text}}, src)
		settles[serde.Optional[string]](t, bound[serde.Optional[string]]{optionalSerde[string]{text}}, src)
		settles[serde.Optional[string]](t, bound[serde.Optional[string]]{keepingNulls(serde.Nullable(text))}, src)
		settles[Part[string]](t, bound[Part[string]]{partSerde[string]{text}}, src)
		settles[[]ranked[string]](t, bound[[]ranked[string]]{rankingSerde[string]{text}}, src)
		settles[core.Change[string]](t, bound[core.Change[string]]{changeSerde[string]{text}}, src)
	})
}
