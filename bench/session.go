package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/kappa/kappa/bench/internal/child"
	"github.com/kappa/kappa/bench/internal/contender"
	"github.com/kappa/kappa/bench/internal/input"
	"github.com/kappa/kappa/bench/internal/jvm"
	"github.com/kappa/kappa/bench/internal/nexmark"
	"github.com/kappa/kappa/bench/internal/report"
	"github.com/kappa/kappa/bench/internal/trial"
)

// session runs entries on one broker.
type session struct {
	options
	arena *trial.Arena
	java  jvm.Builder
	// self is this program, which is also kappa's process.
	self string
	// flinks has the processes that run Nexmark, by name. They stay warm from one query to the next.
	flinks map[string]*child.Process
}

func (s *session) close() {
	for _, p := range s.flinks {
		p.Kill()
	}
}

// side is a contender, and where its runs go.
type side struct {
	child.Command
	runs *[]report.Run
}

// minRecords is enough for every workload to have output.
const minRecords = 1000

func (s *session) scaled(records int) int {
	return max(int(float64(records)*s.scale), min(records/10, minRecords))
}

func (s *session) row(ctx context.Context, e entry) (report.Row, error) {
	e.records, e.peerRecords = s.scaled(e.records), s.scaled(e.peerRecords)
	row := report.Row{Name: e.name, Title: e.title, Nexmark: e.nexmark, Targets: e.targets}
	if err := e.run(s, ctx, e, &row); err != nil {
		return row, fmt.Errorf("%s: %w", e.name, err)
	}
	return row, nil
}

func (s *session) kappa(name string, workers int) child.Command {
	return child.Command{Name: name, Args: []string{s.self}, Env: []string{
		fmt.Sprint(contender.Workers, "=", workers), contender.CPUProfile + "=" + s.cpuProfile, contender.MemProfile + "=" + s.memProfile,
	}}
}

// sides returns kappa, and those of the entry's peers that were asked for.
func (s *session) sides(ctx context.Context, e entry, row *report.Row) ([]side, error) {
	sides := []side{{s.kappa("kappa", 1), &row.Ours}}
	if !s.asked(e) {
		return sides, nil
	}
	row.Peers = make([]report.Peer, len(e.peers))
	for i, peer := range e.peers {
		c, err := s.java.Command(ctx, peer)
		if err != nil {
			return nil, err
		}
		row.Peers[i].Name, sides = peer.Name, append(sides, side{c, &row.Peers[i].Runs})
	}
	return sides, nil
}

// show prints a run at once.
func (c side) show(e entry, round int) {
	fmt.Fprintf(os.Stderr, "%s, %s, round %d: %v\n", e.name, c.Name, round+1, (*c.runs)[round])
}

// inTurn runs each side once in each round.
func (s *session) inTurn(e entry, sides []side, measure func(i int) (report.Run, error)) error {
	for round := range s.rounds {
		for i, c := range sides {
			run, err := measure(i)
			if err != nil {
				return fmt.Errorf("%s: %w", c.Name, err)
			}
			*c.runs = append(*c.runs, run)
			c.show(e, round)
		}
	}
	return nil
}

func (s *session) throughput(ctx context.Context, e entry, row *report.Row) error {
	sides, err := s.sides(ctx, e, row)
	if err != nil {
		return err
	}
	return s.inTurn(e, sides, func(i int) (report.Run, error) {
		records := e.records
		if i > 0 {
			records = cmp.Or(e.peerRecords, records)
		}
		return s.arena.Throughput(ctx, sides[i].Command, e.work(records, s.scale))
	})
}

func (s *session) workers(ctx context.Context, e entry, row *report.Row) error {
	row.Peers = []report.Peer{{Name: "on one"}}
	sides := []side{{s.kappa("two workers", 2), &row.Ours}, {s.kappa("one worker", 1), &row.Peers[0].Runs}}
	return s.inTurn(e, sides, func(i int) (report.Run, error) {
		return s.arena.Throughput(ctx, sides[i].Command, e.work(e.records, s.scale))
	})
}

// query runs one of Nexmark's. Each Flink must then give the results that kappa gave.
func (s *session) query(ctx context.Context, e entry, row *report.Row) error {
	sides, err := s.sides(ctx, e, row)
	q := &trial.Query{Work: trial.Work{Topology: e.name, Commit: seldom, Input: input.Nexmark(e.records)}, Quiet: 2 * seldom}
	if q.Tallied = e.name == nexmark.ByProcessingTime; q.Tallied {
		q.Quiet += 10 * time.Second
	}
	if _, failure := s.arena.Cluster.Load(ctx, q.Input); err != nil || failure != nil {
		return cmp.Or(err, failure)
	}
	return s.inTurn(e, sides, func(i int) (run report.Run, err error) {
		c, warmUp := sides[i].Command, s.warmUp/4
		p := s.flinks[c.Name]
		if p == nil {
			if p, err = child.Start(ctx, c, s.arena.Dir); err != nil {
				return nil, err
			}
			warmUp = s.warmUp
		}
		defer func() {
			if s.flinks[c.Name] = p; err != nil || !c.JVM {
				delete(s.flinks, c.Name)
				p.Kill()
			}
		}()
		if !c.JVM {
			q.Result, q.MostCPU = nil, 0
		} else if err := s.arena.Warm(ctx, p, q, warmUp); err != nil {
			return nil, err
		}
		if run, err = s.arena.Query(ctx, p, q, int64(e.records)); err == nil && q.Result.Len() == 0 {
			err = errors.New("the query has no results")
		}
		if rate := run[report.PerCPU]; c.JVM && rate > 0 {
			// A later peer that takes much longer cannot be the best.
			q.MostCPU = time.Duration(1.5 * float64(e.records) / rate * float64(time.Second))
		}
		return run, err
	})
}
