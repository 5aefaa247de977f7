package child

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of CPU time in /proc, which is the same on every Linux that Go runs on.
const tick = 10 * time.Millisecond

// CPU returns a process's user and system time, less that of a JVM's compiler threads:
// what they still do after a warm-up, they would not do in a long run.
func CPU(pid int) (time.Duration, error) {
	_, total, err := readStat(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, file := range threads {
		// A thread may have ended since it was listed.
		if name, used, err := readStat(file); err == nil && strings.Contains(name, "CompilerThre") {
			total -= used
		}
	}
	return total, err
}

func readStat(file string) (name string, used time.Duration, err error) {
	stat, err := os.ReadFile(file)
	if err != nil {
		return "", 0, err
	}
	// The name is in brackets and may contain anything. The times are the 12th and 13th fields after it.
	end := bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[end+1:]))
	if end < 0 || len(fields) < 13 {
		return "", 0, fmt.Errorf("%s has too few fields", file)
	}
	for _, field := range fields[11:13] {
		ticks, err := strconv.Atoi(field)
		if err != nil {
			return "", 0, err
		}
		used += time.Duration(ticks) * tick
	}
	return string(stat[:end]), used, nil
}

// memory returns the bytes that a process has resident, apart from mapped files: those are the page cache's, as are the files that it reads.
func memory(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // A process that has ended has none.
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var kib int64
	_, _ = fmt.Sscan(rest, &kib)
	return kib << 10
}

func (p *Process) watchMemory() {
	for ticks := time.Tick(25 * time.Millisecond); p.Context.Err() == nil; <-ticks {
		p.PeakMemory()
	}
}

// PeakMemory returns the most that the process has been seen to hold since it was last given a job.
func (p *Process) PeakMemory() int64 {
	p.peak.Store(max(p.peak.Load(), memory(p.PID())))
	return p.peak.Load()
}
