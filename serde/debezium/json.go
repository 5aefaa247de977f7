package debezium

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	gojson "github.com/goccy/go-json"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/serde/internal/connect"
)

// Format is how Kafka Connect writes the records: see its settings key.converter and value.converter.
type Format struct{ handle[connect.Format] }

type handle[T any] = hidden.Value[T]

// JSON is the format of Connect's JsonConverter, with schemas or without.
func JSON() Format {
	schemas, _ := lru.New[string, *schema](64) // it fails only for a size below 1
	return hidden.In[Format](connect.Format{
		Read: func(_ *serde.Context, src []byte) (any, error) { return readJSON(src, schemas) },
		MayDelete: func(src []byte) bool {
			return bytes.Contains(src, []byte(`"d"`)) || bytes.Contains(src, []byte(deletedField))
		},
	})
}

// schema is one of Connect's, as its JSON has it.
type schema struct {
	connect.Type
	Kind   string    `json:"type"`
	Field  string    `json:"field"`
	Fields []*schema `json:"fields"`
	Items  *schema   `json:"items"`
	Values *schema   `json:"values"`
}

func readJSON(src []byte, known *lru.Cache[string, *schema]) (any, error) {
	var wrapper struct{ Schema, Payload gojson.RawMessage }
	if len(src) > 0 && src[0] <= 1 {
		return nil, errors.New("it begins with a schema's id, and is no JSON; read it with avroserde.Debezium")
	}
	var s *schema
	// A key that a transform has reduced to one value is no object.
	if gojson.Unmarshal(src, &wrapper) == nil && wrapper.Payload != nil && bytes.HasPrefix(wrapper.Schema, []byte("{")) {
		var ok bool
		if s, ok = known.Get(string(wrapper.Schema)); !ok {
			if err := json.Unmarshal(wrapper.Schema, &s); err != nil {
				return nil, fmt.Errorf("its schema: %w", err)
			}
			known.Add(string(wrapper.Schema), s)
		}
		src = wrapper.Payload
	}
	var payload any
	exact := json.NewDecoder(bytes.NewReader(src))
	exact.UseNumber()
	if err := exact.Decode(&payload); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(src[exact.InputOffset():])) > 0 {
		return nil, errors.New("something follows its JSON")
	}
	return s.meaning(payload), nil
}

// meaning takes a nil schema for none.
func (s *schema) meaning(value any) any {
	if s == nil {
		s = &schema{}
	}
	switch v := value.(type) {
	case json.Number:
		value = columns.Number(v)
	case string:
		switch s.Kind {
		case "":
			value = columns.Untyped(v)
		case "bytes":
			var err error
			if value, err = base64.StdEncoding.DecodeString(v); err != nil {
				return columns.Fault{Err: fmt.Errorf("its schema says bytes, and it is not base64: %w", err)}
			}
		}
	case []any:
		for i := range v {
			v[i] = s.Items.meaning(v[i])
		}
	case map[string]any:
		var o columns.Object
		for _, field := range s.Fields {
			if field != nil {
				o.Add(field.Field, field.meaning(v[field.Field]))
			}
		}
		if s.Kind != "struct" {
			for _, name := range slices.Sorted(maps.Keys(v)) {
				o.Add(name, s.Values.meaning(v[name]))
			}
		}
		value = o
	}
	return s.Meaning(value)
}
