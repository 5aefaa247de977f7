package instance

import (
	"context"
	"sync"

	"github.com/kappa/kappa/internal/control"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/wake"
	"github.com/kappa/kappa/internal/worker"
)

// sourceLog notes in the control topic which sources the application has read. If their
// offsets later vanish, that tells them from sources that are new.
type sourceLog struct {
	env   *worker.Env
	woken wake.Signal

	mu sync.Mutex
	// unseen has the sources that this instance has not committed for, and due those that
	// it has and has not noted.
	unseen map[string]bool
	due    []string
}

func newSourceLog(env *worker.Env) *sourceLog {
	l := &sourceLog{env: env, woken: wake.New(), unseen: map[string]bool{}}
	for _, sub := range env.Plan.Subs {
		for _, in := range sub.Inputs {
			if in.Writer == nil {
				l.unseen[in.Topic] = true
			}
		}
	}
	return l
}

func (l *sourceLog) committed(c *task.Commit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unseen) == 0 {
		return
	}
	for _, t := range c.Tasks {
		for part := range t.Marks {
			if l.unseen[part.Topic] {
				delete(l.unseen, part.Topic)
				l.due = append(l.due, part.Topic)
				l.woken.Raise()
			}
		}
	}
}

func (l *sourceLog) run(ctx context.Context) error {
	for {
		select {
		case <-l.woken:
			if err := l.write(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// write is not called beside itself. What it fails to write stays due.
func (l *sourceLog) write(ctx context.Context) error {
	l.mu.Lock()
	due := l.due
	l.mu.Unlock()
	if len(due) == 0 {
		return nil
	}
	var records []control.Record
	for _, topic := range due {
		records = append(records, control.Record{Key: control.ReadPrefix + topic, Value: []byte(`{"version":1}`)})
	}
	if err := control.Write(ctx, l.env.Client, l.env.Plan.App, records...); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.due = l.due[len(due):]
	return nil
}
