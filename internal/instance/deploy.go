package instance

import (
	"bytes"
	"context"

	"github.com/kappa/kappa/internal/control"
	"github.com/kappa/kappa/internal/manifest"
	"github.com/kappa/kappa/internal/progress"
	"github.com/kappa/kappa/internal/worker"
)

// deploy makes sure that the topology fits what is in Kafka, makes its topics, and leaves
// its description there. It returns the committed marks.
func (in *Instance) deploy(ctx context.Context, env *worker.Env) (progress.Board, *manifest.Manifest, error) {
	if err := env.Topics.Prepare(ctx, in.plan, in.cfg.Topics, in.log); err != nil {
		return nil, nil, err
	}
	log, err := control.Read(ctx, env.Client, in.plan.App)
	if err != nil {
		return nil, nil, err
	}
	board, err := in.checkOffsets(ctx, env)
	if err != nil {
		return nil, nil, err
	}
	m := manifest.Of(in.plan)
	if b := m.Encode(); !bytes.Equal(b, log.Get(control.ManifestKey)) {
		err = control.Write(ctx, env.Client, in.plan.App, control.Record{Key: control.ManifestKey, Value: b})
	}
	return board, m, err
}
