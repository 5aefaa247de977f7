package plan

import (
	"fmt"
	"reflect"

	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// globalKeys is how a global table's keys are read.
type globalKeys struct {
	// format is their serde's name and their type. It is empty if they are kept as they were written.
	format  string
	rewrite func(*wire.Record) error
}

// ReadGlobal notes the keys with which a global table is read. rewrite prepares a record for its copy, and is nil if there is nothing to do.
func (g *Graph) ReadGlobal(topic string, keys storespec.Named, t reflect.Type, rewrite func(*wire.Record) error) error {
	read := globalKeys{rewrite: rewrite}
	if !storespec.Canonical(keys) {
		read.format = keys.Name() + " " + t.String()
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

// GlobalKeys returns the function that gives a global table's record the key by which it is looked up, and a value that
// needs no headers. It is nil if every record has those anyway.
func (g *Graph) GlobalKeys(topic string) func(*wire.Record) error {
	return g.globals[topic].rewrite
}
