package docs_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
)

func printProblems(app *kappa.App) {
	for _, p := range app.Status().Problems {
		fmt.Printf("%s since %s: %s\n", p.Kind, p.Since.Format(time.TimeOnly), p.Detail)
	}
}

func TestProductionSettings(t *testing.T) {
	config := kappa.Config{ID: "ad-stats", Brokers: []string{"localhost:9092"}, StateDir: t.TempDir()}
	config.Standbys = 1
	config.DrainTimeout = 5 * time.Minute
	app, err := kappa.New(copyClicks(), config)
	require.NoError(t, err)
	printProblems(app)

	config.Standbys = -1
	_, err = kappa.New(copyClicks(), config)
	require.ErrorContains(t, err, "Config.Standbys")
}
