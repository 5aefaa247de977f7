package docs_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	// exported matches an exported function or a method of an exported type.
	exported = regexp.MustCompile(`(?m)^func (?:\(\w+ \*?([A-Z]\w*)(?:\[[^]]*\])?\) )?([A-Z]\w*)[\[(]`)
	// reference matches an operator's name and the file that it links to.
	reference = regexp.MustCompile("\\[`(k(?:stream|table)\\.[\\w.]+)`\\]\\(([^)]+)\\)")
)

// auxiliary is what only configures an operator or serves one, and so has no entry of its own.
var auxiliary = strings.Fields(`
	kstream.Earliest kstream.Latest kstream.AtTime kstream.Within kstream.Forever kstream.JoinWindow.WithGrace kstream.Adding kstream.Updating
	kstream.Stream.WithKeySerde kstream.Stream.WithValueSerde kstream.Stream.AssumePartitioned kstream.Stream.Named
	kstream.Windowed.Retain kstream.Windowed.Count kstream.Counted.Count
	kstream.Input.ID kstream.Input.Handle kstream.Output.ID kstream.Output.Open kstream.Output.Stream
	ktable.Table.WithValueSerde ktable.Table.Named ktable.Table.ID ktable.Global.ID ktable.Reader.Get ktable.Reader.Scan`)

func exportedFunctions(t *testing.T, pkg string) (names []string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("..", pkg, "*.go"))
	require.NoError(t, err)
	for _, path := range paths {
		// The methods of Go 1.27 are the functions again.
		if strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, "_go127.go") {
			continue
		}
		for _, m := range exported.FindAllStringSubmatch(text(t, path), -1) {
			names = append(names, pkg+"."+strings.TrimPrefix(m[1]+"."+m[2], "."))
		}
	}
	return names
}

func TestEveryOperatorIsInTheReferenceWithAnExample(t *testing.T) {
	listed := slices.Clone(auxiliary)
	for _, m := range reference.FindAllStringSubmatch(text(t, "operators.md"), -1) {
		listed = append(listed, m[1])
		pkg, name, _ := strings.Cut(m[1], ".")
		assert.Equal(t, "../"+pkg, filepath.ToSlash(filepath.Dir(m[2])))
		_, rest, _ := strings.Cut(text(t, m[2]), "\nfunc Example"+strings.ReplaceAll(name, ".", "_")+"() {")
		body, _, _ := strings.Cut(rest, "\n}\n")
		assert.Contains(t, body, "// Output:", "%s needs an Example with output in %s", m[1], m[2])
	}
	assert.ElementsMatch(t, append(exportedFunctions(t, "kstream"), exportedFunctions(t, "ktable")...), listed)
}
