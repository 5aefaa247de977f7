package task

import (
	"slices"

	"github.com/kappa/kappa/internal/task/progress"
)

// idleCheck confirms that a versioned table's source is idle, before records are released on that ground. What a task
// knows of idleness is as old as the last fetch, or as another task's last commit, and versions may have been written
// since. So it asks where the source's partitions end, once it has the records, and those versions have to come first.
type idleCheck struct {
	task   *Task
	source *node
	// asked says that the ends have been asked for, at the wall-clock time since, and not yet heard.
	asked bool
	since int64
	// backlog is what other tasks then had yet to forward.
	backlog progress.Backlog
	// passed says that all versions which were written before the records taken so far lie below the high
	// watermarks of the source's inputs.
	passed bool
}

// versionLookup is one input's need of a versioned table. The records before offset covered were written before
// the table's ends were last asked for.
type versionLookup struct {
	check   *idleCheck
	covered int64
}

// linkVersions gives an input the checks of the versioned tables that its records are joined with.
func (in *Input) linkVersions() {
	t := in.task
	for _, table := range t.inputs {
		if !slices.Contains(in.spec.Versions, table.spec.Node) || table.node.sources[0] != table {
			continue
		}
		if table.node.idleCheck == nil {
			table.node.idleCheck = &idleCheck{task: t, source: table.node}
			t.idleChecks = append(t.idleChecks, table.node.idleCheck)
		}
		in.versions = append(in.versions, versionLookup{check: table.node.idleCheck})
	}
}

// mayJoin reports whether the input's decoded record may go on to its as-of joins. If a table seems idle, it waits
// for one answer, so that it need not be stored. It never waits for other tasks, which may be waiting for this one.
func (in *Input) mayJoin() bool {
	may := true
	for i := range in.versions {
		l := &in.versions[i]
		if !l.check.seemsIdle() {
			l.check.reset()
		} else if in.records[0].Offset >= l.covered {
			l.covered = max(in.end, in.fed)
			l.check.ask()
		}
		may = may && !l.check.asked
	}
	return may
}

func (c *idleCheck) seemsIdle() bool {
	return !slices.ContainsFunc(c.source.sources, func(in *Input) bool { return !in.progress().Idle })
}

// pending reports that the check needs news. c may be nil.
func (c *idleCheck) pending() bool { return c != nil && (c.asked || c.backlog.Pending()) }

// reset is for when a record is taken that the check does not cover.
func (c *idleCheck) reset() { c.asked, c.passed, c.backlog = false, false, progress.Backlog{} }

// renew asks for the sake of the records that were taken before the table seemed idle.
func (c *idleCheck) renew() {
	if !c.passed && !c.pending() && c.seemsIdle() {
		c.ask()
	}
}

func (c *idleCheck) ask() {
	t := c.task
	c.asked, c.since, t.asking = true, t.now, true
	for _, in := range c.source.sources {
		if in.spec.Forward && t.sub.Tasks > 1 {
			c.backlog = progress.NewBacklog(t.ws.plan, in.spec, t.bounds, t.now)
		}
	}
}

func (c *idleCheck) hear(news *progress.News) {
	if !c.pending() || news.Now < c.since {
		return
	}
	for _, in := range c.source.sources {
		high, asked := news.Highs[in.Partition]
		if !asked {
			return
		}
		in.high = max(in.high, high)
	}
	c.backlog.Hear(news)
	c.asked, c.passed = false, !c.backlog.Pending()
}
