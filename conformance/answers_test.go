package conformance

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	// answersFile has a line "operator/seed answer" for each operator's first seeds.
	answersFile    = "testdata/answers.gz"
	committedSeeds = 50
)

var update = flag.Bool("update", false, "with -java, write "+answersFile+" afresh")

func label(op *operator, seed uint64) string { return fmt.Sprintf("%s/%d", op.name, seed) }

func committedAnswers(t *testing.T) map[string]string {
	t.Helper()
	packed, err := os.ReadFile(answersFile)
	require.NoError(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	all, err := io.ReadAll(r)
	require.NoError(t, err)
	answers := map[string]string{}
	for line := range strings.Lines(string(all)) {
		name, answer, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		answers[name] = answer
	}
	require.Len(t, answers, len(operators)*committedSeeds, "run with -java -update")
	return answers
}

func writeAnswers(t *testing.T, j java) {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	for _, op := range operators {
		for seed := range uint64(committedSeeds) {
			fmt.Fprintln(w, label(op, seed), j.answer(t, generate(op, seed).common(op.differences)))
		}
	}
	require.NoError(t, w.Close())
	require.NoError(t, os.WriteFile(answersFile, packed.Bytes(), 0o644))
}

func checkAnswers(t *testing.T, j java) {
	t.Helper()
	answers := committedAnswers(t)
	for _, op := range operators {
		for seed := range uint64(committedSeeds) {
			s := generate(op, seed).common(op.differences)
			require.Equal(t, answers[label(op, seed)], j.answer(t, s), "%s\nif the scenarios have changed, run with -java -update", s)
		}
	}
}
