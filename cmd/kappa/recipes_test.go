package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// recipes returns the commands under each heading of the manual's page.
func recipes(t *testing.T) map[string][][]string {
	t.Helper()
	page, err := os.ReadFile("../../docs/changing.md")
	require.NoError(t, err)
	all, heading := map[string][][]string{}, ""
	for line := range strings.Lines(string(page)) {
		if title, ok := strings.CutPrefix(line, "## "); ok {
			heading = strings.TrimSpace(title)
		} else if command, ok := strings.CutPrefix(line, "kappa "); ok && strings.Contains(line, " shop") {
			command, _, _ = strings.Cut(command, "#")
			command, _, _ = strings.Cut(command, ">")
			all[heading] = append(all[heading], strings.Fields(strings.ReplaceAll(command, "'", "")))
		}
	}
	return all
}

func TestTheManualsRecipes(t *testing.T) {
	t.Parallel()
	type total struct{ Cents int64 }
	brokers, all := apptest.Broker(t, 1, "orders", "dead").Addrs(), recipes(t)
	s := &shop{shell: shell{t: t, brokers: brokers, env: map[string]string{"KAPPA_BROKERS": brokers[0]}}, id: "shop", in: "orders"}
	app := func() *kappa.App {
		top := topology.New()
		top.DeadLetterTo("dead")
		top.OnBadRecord(func(e *processor.RecordError) processor.Action {
			return map[bool]processor.Action{true: processor.Stop, false: processor.DeadLetter}[strings.Contains(e.Err.Error(), "poison")]
		})
		kstream.Aggregate(kstream.GroupByKey(kstream.From(top, topology.NewTopic(s.in, serde.String(), serde.String()))), "totals", kstream.Aggregator[string, total]{
			Serde: serde.JSON[total](), Add: func(a total, v string) total {
				if v != "" && !s.fixed.Load() {
					panic(v)
				}
				return total{a.Cents + 100}
			},
		})
		app, err := kappa.New(top, apptest.Config(t, s.id, brokers))
		require.NoError(t, err)
		return app
	}
	follow := func(heading string) (printed string) {
		require.NotEmpty(t, all[heading])
		for _, args := range all[heading] {
			printed += s.ok(args...)
		}
		delete(all, heading)
		return printed
	}
	stored := func() string {
		s.ok("wait", s.id)
		return strings.Join(regexp.MustCompile(`"key":"[^"]*"|\d+}`).FindAllString(s.ok("state", "export", s.id), -1), " ")
	}
	s.feed("ann=", "test-customer=", "ann=bad")
	stop := apptest.Start(t, app())
	s.ok("wait", s.id, "--timeout", "1m")
	assert.Contains(t, follow("Reading state"), `"key":"ann"`)
	follow("Repairing a key")
	assert.Equal(t, `"key":"ann" 1250}`, stored())

	require.NoError(t, stop())
	s.feed("ann=poison")
	require.ErrorContains(t, app().Run(t.Context()), "kappa "+strings.Join(all["Skipping a record"][0][:3], " "))
	follow("Skipping a record")
	apptest.Start(t, app())
	assert.Equal(t, `"key":"ann" 1250}`, stored())

	s.fixed.Store(true)
	follow("Redriving")
	follow("Pausing")
	s.feed("bob=")
	assert.Equal(t, `"key":"ann" 1450} "key":"bob" 100}`, stored())
	follow("Erasing a key")
	assert.Equal(t, `"key":"bob" 100}`, stored())
	assert.Empty(t, all)
}
