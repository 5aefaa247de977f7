package sim

import (
	"cmp"
	"errors"
	"slices"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/progress"
)

// Worker is a fixed set of tasks that commit together. A move that returns an
// error has taken the worker down.
type Worker struct {
	cluster *Cluster
	ids     []plan.TaskID
	// careful says that it was last taken down by a [task.ErrRedo].
	careful bool
	run
}

// run is what a worker has only while it is up.
type run struct {
	space *task.Workspace
	// tasks are in the order of ids.
	tasks  []*task.Task
	inputs []*task.Input
	fed    map[*task.Input]*supply
	// A commit is first in sealed, then in unwritten. Both are oldest first.
	sealed, unwritten []*task.Commit
	// spilled is the output that was written ahead of the next seal. Nobody can read it yet.
	spilled []wire.Batch
	// news has been read off the board, and not yet heard.
	news *progress.News
}

// Up reports whether the worker is running.
func (w *Worker) Up() bool { return w.space != nil }

// Tasks returns the tasks of a running worker.
func (w *Worker) Tasks() []*task.Task { return w.tasks }

// Spilled is the number of records written ahead of the next seal.
func (w *Worker) Spilled() (n int) {
	for _, b := range w.spilled {
		n += len(b.Records)
	}
	return n
}

// Inputs returns the inputs of all its tasks.
func (w *Worker) Inputs() []*task.Input { return w.inputs }

// Start restores a stopped worker's stores, and opens its tasks from what is
// committed.
func (w *Worker) Start() error {
	if w.Up() {
		return nil
	}
	c := w.cluster
	w.fed = map[*task.Input]*supply{}
	w.space = task.NewWorkspace(c.plan, (*host)(w), c.cfg.Limits)
	for _, id := range w.ids {
		t, err := w.open(id)
		if err != nil {
			return w.check(err)
		}
		w.tasks, w.inputs = append(w.tasks, t), append(w.inputs, t.Inputs()...)
	}
	w.careful = false
	return nil
}

func (w *Worker) open(id plan.TaskID) (*task.Task, error) {
	c := w.cluster
	cfg := task.Config{ID: id, Careful: w.careful, Marks: map[wire.Partition]progress.Mark{}, MaxRow: backend.MaxValueSize, Bounds: cmp.Or(c.cut, c.bounds)}
	for in, p := range c.plan.Inputs(c.plan.Sub(id.Sub), id.Partition) {
		m, committed, err := c.mark(in, p)
		if err != nil {
			return nil, err
		}
		cfg.Marks[p], cfg.Fresh = m, cfg.Fresh || !committed
	}
	for _, s := range w.stores(id) {
		if err := s.restore(); err != nil {
			return nil, err
		}
		cfg.Sources = append(cfg.Sources, countedSource{s, &c.rowsRead})
	}
	return w.space.Open(cfg, c.now)
}

func (w *Worker) stores(id plan.TaskID) (stores []*storePartition) {
	c := w.cluster
	for _, changelog := range c.plan.Changelogs(c.plan.Sub(id.Sub), id.Partition) {
		stores = append(stores, c.stores[changelog])
	}
	return stores
}

// Abort takes the worker down, losing all that is not committed.
func (w *Worker) Abort() {
	for _, t := range w.tasks {
		t.Close()
	}
	w.run = run{}
}

// Crash is [Worker.Abort] that also loses the worker's copies of its stores.
func (w *Worker) Crash() {
	w.Abort()
	for _, id := range w.ids {
		for _, s := range w.stores(id) {
			s.shard = nil
		}
	}
}

func (w *Worker) check(err error) error {
	if err != nil {
		w.Abort()
	}
	if errors.Is(err, task.ErrRedo) {
		w.careful = true
		return nil
	}
	return err
}

// Feed gives one of [Worker.Inputs] up to n records, if it is hungry, and tells
// it where its partition ends.
func (w *Worker) Feed(in *task.Input, n int) {
	if !in.Hungry() {
		return
	}
	log := w.cluster.Log(in.Partition)
	records := log[in.Position():]
	records = records[:min(n, len(records))]
	if w.fed[in] == nil {
		w.fed[in] = &supply{}
	}
	w.fed[in].reset(records)
	in.Feed(w.fed[in], in.Position()+int64(len(records)), int64(len(log)), int64(len(log)))
}

// Step lets one of [Worker.Tasks] handle up to limit records, and returns how many
// it took. If the task stops and leaves the workspace intact, the work before the
// bad record is committed.
func (w *Worker) Step(t *task.Task, limit int) (int, error) {
	if !slices.Contains(w.tasks, t) {
		return 0, nil
	}
	var taken int
	err := w.steer(t)
	if err == nil {
		taken, err = t.Step(w.cluster.now, limit)
	}
	if err != nil && w.space.Intact() {
		if sealErr := w.Seal(); sealErr != nil {
			return taken, sealErr
		} else if !w.Up() {
			return taken, nil
		}
		for w.Commit() {
			continue
		}
	}
	return taken, w.check(err)
}

// Seal ends the current commit, if there is anything in it. Steps may go on.
func (w *Worker) Seal() error {
	if !w.Up() || !w.space.Changed() {
		return nil
	}
	sealed, err := w.space.Seal(w.cluster.now)
	if err == nil {
		output := append(w.spilled, decoded(sealed.Output.Batches)...) //nolint:gocritic // the spilled batches are given up here
		sealed.Output.Recycle()
		sealed.Output = outbox.Parcel{Batches: output}
		w.sealed, w.spilled = append(w.sealed, sealed), nil
	}
	return w.check(err)
}

// Commit commits the oldest sealed commit, and reports whether there was one.
func (w *Worker) Commit() bool {
	if len(w.sealed) == 0 {
		return false
	}
	w.cluster.commit(w.sealed[0])
	for _, sealed := range w.sealed[0].Tasks {
		for i := range sealed.Changes {
			w.task(sealed.ID).Release(i, w.sealed[0].Seq, 0)
		}
	}
	w.sealed, w.unwritten = w.sealed[1:], append(w.unwritten, w.sealed[0])
	return true
}

// Flush writes up to n commits, oldest first, to the stores' shards, and
// releases their rows.
func (w *Worker) Flush(n int) error {
	for ; n > 0 && len(w.unwritten) > 0; n, w.unwritten = n-1, w.unwritten[1:] {
		commit := w.unwritten[0]
		for _, sealed := range commit.Tasks {
			for i, s := range w.stores(sealed.ID) {
				if err := s.apply(len(sealed.Changes[i])); err != nil {
					return w.check(err)
				}
				w.task(sealed.ID).Release(i, commit.Seq, commit.Seq)
			}
		}
	}
	return nil
}

func (w *Worker) task(id plan.TaskID) *task.Task { return w.tasks[slices.Index(w.ids, id)] }

// ReadBoard is the first half of a poll: it reads the committed marks.
func (w *Worker) ReadBoard() error {
	if !w.Up() {
		return nil
	}
	board, err := w.cluster.Board()
	w.news = board.Digest(w.cluster.plan, w.cluster.now)
	return w.check(err)
}

// Hear is the second half: it reads the partitions' ends and tells the tasks. It
// does nothing unless the first half has been done.
func (w *Worker) Hear() {
	if w.news == nil {
		return
	}
	w.news.Highs = w.cluster.highs()
	for _, t := range w.tasks {
		t.Hear(w.news)
	}
	w.news = nil
}

// Poll is [Worker.ReadBoard] and [Worker.Hear] with nothing in between.
func (w *Worker) Poll() error {
	err := w.ReadBoard()
	w.Hear()
	return err
}
