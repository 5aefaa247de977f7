// Package job is what the driver and a contender's process say to each other, a line at a time.
//
// The driver sends a [Job], and the contender answers [Started] when it begins on it, and [Restored] and a
// number of nanoseconds once it has its state. The next line, whatever it is, stops the job, and the
// contender answers [Stopped]. It exits when its input ends. Job.java is the other implementation.
package job

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The first words of a contender's lines.
const (
	Started  = "started"
	Restored = "restored"
	Stopped  = "stopped"
)

// Job is one run of one topology.
type Job struct {
	Topology, Broker string
	// ID is the consumer group, and begins the name of every topic that the job writes.
	ID string
	// Input begins the names of the source topics.
	Input    string
	StateDir string
	// Commit is the commit interval. Zero leaves that and every other setting at its default.
	Commit time.Duration
}

// Source returns the full name of a source topic.
func (j Job) Source(topic string) string { return j.Input + "-" + topic }

// Output returns the name of the output topic.
func (j Job) Output() string { return j.ID + "-out" }

// String returns the job's line.
func (j Job) String() string {
	return strings.Join([]string{j.Topology, j.Broker, j.ID, j.Input, j.StateDir, strconv.FormatInt(j.Commit.Milliseconds(), 10)}, "\t")
}

// Parse reads a job's line.
func Parse(line string) (Job, error) {
	f := strings.Split(line, "\t")
	if len(f) != 6 {
		return Job{}, fmt.Errorf("the job %q does not have six fields", line)
	}
	commit, err := time.ParseDuration(f[5] + "ms")
	return Job{Topology: f[0], Broker: f[1], ID: f[2], Input: f[3], StateDir: f[4], Commit: commit}, err
}
