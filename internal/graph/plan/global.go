package plan

import (
	"fmt"
	"reflect"

	"github.com/kappa/kappa/internal/graph/storespec"
)

// globalKeys is how a global table's keys are read.
type globalKeys struct {
	// format is their serde's name and their type. It is empty if they are kept as they were written.
	format  string
	rewrite func(key []byte) ([]byte, error)
}

// ReadGlobal notes the keys with which a global table is read. rewrite decodes one and encodes it again.
func (g *Graph) ReadGlobal(topic string, keys storespec.Named, t reflect.Type, rewrite func(key []byte) ([]byte, error)) error {
	var read globalKeys
	if !storespec.Canonical(keys) {
		read = globalKeys{keys.Name() + " " + t.String(), rewrite}
	}
	if other, ok := g.globals[topic]; ok && other.format != read.format {
		return fmt.Errorf("global table %s is read with two kinds of key, and an instance has one copy of it; use one ktable.GlobalFrom for all its readers", topic)
	}
	if g.globals == nil {
		g.globals = map[string]globalKeys{}
	}
	g.globals[topic] = read
	return nil
}

// GlobalKeys returns the function that gives a global table's key the bytes by which it is looked up. It is nil if
// no producer can give it others.
func (g *Graph) GlobalKeys(topic string) func(key []byte) ([]byte, error) {
	return g.globals[topic].rewrite
}
