package protoserde

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/serde/internal/schemas"
	"github.com/kappa/kappa/serde/registry"
)

// Registered writes what Confluent's Protobuf serializer does: a zero byte, the id that the registry
// has for M's file, M's place in that file, and the message. Each file that it imports has its path
// as its subject. It reads a record of any schema in which the record's message has M's full name.
//
// A key's bytes hold the id too, so nothing in its file or that file's imports can ever change. Give
// a key's message a file of its own.
func Registered[M proto.Message](client *registry.Client) (serde.Serde[M], error) {
	if client == nil {
		return nil, errors.New("the registry's client is nil; make one with registry.New")
	}
	s := &registered[M]{plain: newPlain[M]()}
	file := s.message.Descriptor().ParentFile()
	s.name = string(s.message.Descriptor().FullName())
	source, err := sourceOf(file, map[string]*schemas.Source{})
	if err != nil {
		return nil, fmt.Errorf("the schema of %s: %w", s.name, err)
	}
	s.own = newLayout(protodesc.ToFileDescriptorProto(file), s.name)
	s.binding = schemas.Bind(hidden.Get(client), schemas.Format[*layout]{
		Kind: sr.TypeProtobuf, Record: s.name, Source: source, Own: s.own, Reader: s.layoutOf,
	})
	return s, nil
}

type registered[M proto.Message] struct {
	*plain[M]
	name    string
	own     *layout
	binding *schemas.Binding[*layout]
}

func (*registered[M]) Name() string { return "registered-protobuf" }

func (s *registered[M]) Intake() func(*serde.Context, []byte) ([]byte, error) {
	return s.binding.Inline
}

func (s *registered[M]) layoutOf(schema string, _ []string) (*layout, error) {
	file := parseDescriptor(schema)
	if file == nil {
		file = parseText(schema)
	}
	// A file without messages stands for one that it imports.
	if len(file.GetMessageType()) == 0 {
		return &layout{indexes: s.own.indexes}, nil
	}
	l := newLayout(file, s.name)
	if l.indexes == nil {
		return nil, errors.New("it has no message of that name")
	}
	return l, nil
}

func (s *registered[M]) Append(ctx *serde.Context, dst []byte, m M) ([]byte, error) {
	// The indexes are those in the registry's copy, where a map's entry type may stand elsewhere
	// among the nested messages.
	out, l, err := s.binding.AppendHeader(ctx, dst)
	if err != nil {
		return dst, err
	}
	if out, err = s.plain.Append(ctx, append(out, l.indexes...), m); err != nil {
		return dst, err
	}
	return out, nil
}

func (s *registered[M]) Decode(ctx *serde.Context, src []byte) (none M, _ error) {
	l, rest, err := s.binding.Open(ctx, src)
	var other string
	if err == nil {
		other, rest, err = l.cutIndexes(rest)
	}
	if err == nil && other != "" && other != s.name {
		err = s.binding.Unknown(fmt.Errorf("the record is a %s, not a %s", other, s.name))
	}
	if err != nil {
		return none, fmt.Errorf("decode Protobuf: %w", err)
	}
	return s.plain.Decode(ctx, rest)
}
