package join

import (
	"fmt"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/serde"
)

// The rows and messages of a foreign-key join. Each is its fields, in the order declared.

var errForeignKeySize = fmt.Errorf("the key and the foreign key take more than %d bytes together; key by a hash", backend.MaxKeySize)

// referrer is a left row.
type referrer[L, R any] struct {
	// ticket is 0 if the row has no foreign key, and target is that key's bytes.
	ticket int64
	target string
	// rightTime is the time of the right row in shown.
	rightTime int64
	// shown is the pair behind the row's current result.
	shown pair[L, R]
	// waiting is the left value, while its subscription has had no answer.
	waiting serde.Optional[L]
}

type referrerSerde[L, R any] struct {
	left  serde.Serde[L]
	right serde.Serde[R]
}

func (referrerSerde[L, R]) Name() string { return "referrer" }

func (s referrerSerde[L, R]) Append(ctx *serde.Context, dst []byte, r referrer[L, R]) ([]byte, error) {
	dst, err := operator.AppendOptional(ctx, operator.AppendNumber(operator.AppendField(operator.AppendNumber(dst, r.ticket), r.target), r.rightTime), s.left, r.shown.left)
	if err == nil {
		dst, err = operator.AppendOptional(ctx, dst, s.right, r.shown.right)
	}
	if err != nil {
		return dst, err
	}
	return operator.AppendOptional(ctx, dst, s.left, r.waiting)
}

func (s referrerSerde[L, R]) Decode(ctx *serde.Context, src []byte) (referrer[L, R], error) {
	f := operator.Fields{Rest: src}
	r := referrer[L, R]{
		ticket: f.Number(), target: string(f.Bytes()), rightTime: f.Number(),
		shown: pair[L, R]{operator.ReadOptional(ctx, &f, s.left), operator.ReadOptional(ctx, &f, s.right)}, waiting: operator.ReadOptional(ctx, &f, s.left),
	}
	return r, f.Err
}

// request subscribes a left row, or with ticket 0 ends its subscription.
type request struct {
	key    string
	task   int32
	ticket int64
}

type requestSerde struct{}

func (requestSerde) Name() string { return "request" }

func (requestSerde) Append(_ *serde.Context, dst []byte, q request) ([]byte, error) {
	return operator.AppendNumber(operator.AppendNumber(operator.AppendField(dst, q.key), int64(q.task)), q.ticket), nil
}

func (requestSerde) Decode(_ *serde.Context, src []byte) (request, error) {
	f := operator.Fields{Rest: src}
	q := request{key: string(f.Bytes()), task: int32(f.Number()), ticket: f.Number()}
	return q, f.Err
}

// reply tells a left row its right row, and that row's time.
type reply[R any] struct {
	key          string
	ticket, time int64
	value        serde.Optional[R]
}

type replySerde[R any] struct{ values serde.Serde[R] }

func (s replySerde[R]) Name() string { return operator.WrapperName("reply", s.values) }

func (s replySerde[R]) Shape() shape.Shape { return shape.Of(s.values) }

func (s replySerde[R]) Append(ctx *serde.Context, dst []byte, a reply[R]) ([]byte, error) {
	return operator.AppendOptional(ctx, operator.AppendNumber(operator.AppendNumber(operator.AppendField(dst, a.key), a.ticket), a.time), s.values, a.value)
}

func (s replySerde[R]) Decode(ctx *serde.Context, src []byte) (reply[R], error) {
	f := operator.Fields{Rest: src}
	a := reply[R]{key: string(f.Bytes()), ticket: f.Number(), time: f.Number(), value: operator.ReadOptional(ctx, &f, s.values)}
	return a, f.Err
}
