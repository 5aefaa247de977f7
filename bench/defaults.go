package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/kappa/kappa/bench/internal/report"
	"github.com/kappa/kappa/bench/internal/trial"
)

func (s *session) latency(ctx context.Context, e entry, row *report.Row) error {
	sides, err := s.sides(ctx, e, row)
	if err != nil {
		return err
	}
	pipes := make([]trial.Pipe, len(sides))
	return withOpen(ctx, sides, func(i int) (closer, error) { return &pipes[i], pipes[i].Open(ctx, s.arena, sides[i].Command) }, func() error {
		return s.inTurn(e, sides, func(i int) (report.Run, error) { return pipes[i].Latency(e.rate, e.records) })
	})
}

func (s *session) startup(ctx context.Context, e entry, row *report.Row) error {
	sides, err := s.sides(ctx, e, row)
	if err != nil {
		return err
	}
	w := e.work(e.records, s.scale)
	w.Commit = 0
	if _, err = s.arena.Cluster.Load(ctx, w.Input); err != nil {
		return err
	}
	return s.inTurn(e, sides, func(i int) (report.Run, error) { return s.arena.Startup(ctx, sides[i].Command, w) })
}

func (s *session) restore(ctx context.Context, e entry, row *report.Row) error {
	row.Title = fmt.Sprintf("%s of %s rows", e.title, humanize.Comma(int64(e.records)))
	sides, err := s.sides(ctx, e, row)
	if err != nil {
		return err
	}
	tables := make([]trial.Table, len(sides))
	return withOpen(ctx, sides, func(i int) (closer, error) {
		return &tables[i], tables[i].Open(ctx, s.arena, sides[i].Command, e.records)
	}, func() error {
		if err := s.inTurn(e, sides, func(i int) (report.Run, error) {
			took, err := tables[i].Restore(ctx)
			return report.Run{report.Restore: took.Seconds()}, err
		}); err != nil {
			return err
		}
		// These come last, since they end the warm JVM.
		for i, c := range sides {
			times, err := tables[i].Recover(ctx, s.rounds)
			if err != nil {
				return fmt.Errorf("%s: %w", c.Name, err)
			}
			for round, took := range times {
				(*c.runs)[round][report.Recovery] = took.Seconds()
				c.show(e, round)
			}
		}
		return nil
	})
}

type closer interface{ Close(context.Context) error }

// withOpen opens something for each side, calls use, and closes all that it tried to open.
func withOpen(ctx context.Context, sides []side, open func(i int) (closer, error), use func() error) (err error) {
	for i, c := range sides {
		opened, openErr := open(i)
		defer func() { err = errors.Join(err, opened.Close(ctx)) }()
		if openErr != nil {
			return fmt.Errorf("%s: %w", c.Name, openErr)
		}
	}
	return use()
}
