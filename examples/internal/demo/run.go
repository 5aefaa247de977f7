package demo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/topology"
)

// Run runs instances of t to the end of its input, closes every window, and
// returns each instance's last status. Their state directories are temporary.
func (c *Cluster) Run(ctx context.Context, t *topology.Topology, instances int) (_ []kappa.Status, err error) {
	dir, err := os.MkdirTemp("", c.config.ID+"-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	apps := make([]*kappa.App, instances)
	for i := range apps {
		config := c.config
		config.StateDir = filepath.Join(dir, strconv.Itoa(i))
		if apps[i], err = kappa.New(t, config); err != nil {
			return nil, err
		}
	}
	statuses := make([]kappa.Status, instances)
	g, ctx := errgroup.WithContext(ctx)
	for i, app := range apps {
		g.Go(func() error {
			err := app.RunTo(ctx, kappa.Bound{CloseWindows: true})
			statuses[i] = app.Status()
			return err
		})
	}
	return statuses, g.Wait()
}
