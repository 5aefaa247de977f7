package query

import (
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/query/route"
	"github.com/kappa/kappa/serde"
)

// guard runs the user's code. A panic becomes an error, without its stack, which a caller over HTTP must not see.
func guard[T any](fn func() (T, error)) (_ T, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	v, err := fn()
	if errors.Is(err, serde.ErrTryAgain) {
		err = fmt.Errorf("%w: %w", ErrNotReady, err)
	}
	return v, err
}

// encodeKey returns bytes that are not nil.
func encodeKey[K any](keys serde.Serde[K], store StoreInfo, key K) ([]byte, error) {
	b, err := guard(func() ([]byte, error) {
		return keys.Append(&serde.Context{Topic: store.Changelog, Internal: !store.Global, IsKey: true}, nil, key)
	})
	if err != nil && !errors.Is(err, ErrNotReady) {
		err = route.Bad("encoding the key: %w", err)
	}
	return append([]byte{}, b...), err
}

func decode[T any](s serde.Serde[T], store StoreInfo, isKey bool, b []byte) (T, error) {
	v, err := guard(func() (T, error) {
		return s.Decode(&serde.Context{Topic: store.Changelog, Internal: !store.Global, IsKey: isKey}, b)
	})
	if err != nil {
		what := "value"
		if isKey {
			what = "key"
		}
		err = fmt.Errorf("decoding a %s of %s: %w", what, store.Changelog, err)
	}
	return v, err
}
