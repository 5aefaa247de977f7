package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/internal/tool/jsonl"
	"github.com/kappa/kappa/internal/tool/scratch"
)

// input is a file or a pipe, which can be read again.
type input struct {
	name    string
	options jsonl.Options
	lines   lineReader
	meter   *meter
	reader  io.Reader
	// again is what to read the second time. It and size are unset for a pipe not yet read.
	again   io.ReaderAt
	size    int64
	spool   *scratch.File
	closers []io.Closer
}

func openInput(ctx context.Context, c *cli, path string, options jsonl.Options) (*input, error) {
	in := &input{name: "standard input", options: options, meter: &c.meter, reader: c.stdin}
	in.lines = func(r io.Reader) iter.Seq2[jsonl.Line, error] { return jsonl.Lines(r, options.MaxLine) }
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, inputError{err}
		}
		in.name, in.reader, in.closers = path, file, []io.Closer{file}
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			// What is appended from here on would not have been checked.
			in.again, in.size, in.reader = file, info.Size(), io.LimitReader(file, info.Size())
			return in, nil
		}
	}
	// A read from a pipe cannot be cancelled, so it is left to a goroutine that may outlast the command.
	source := in.reader
	r, w := io.Pipe()
	go func() {
		_, err := io.Copy(w, source)
		w.CloseWithError(err)
	}()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	in.reader, in.closers = r, append(in.closers, r)
	return in, nil
}

func (in *input) close() {
	for _, closer := range in.closers {
		closer.Close()
	}
}

// keep has what is read of a pipe copied to a temporary file, from which it can be read again.
func (in *input) keep() error {
	if in.again != nil {
		return nil
	}
	spool, err := scratch.Create("")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR, or give --follow to write JSON Lines without checking first", err)
	}
	in.again, in.spool, in.reader, in.closers = spool, spool, io.TeeReader(in.reader, spool), append(in.closers, spool)
	return nil
}

// readThrough has read take the whole input, and then goes back to its start.
func (in *input) readThrough(read func() error) error {
	err := in.keep()
	if err == nil {
		err = read()
	}
	if err == nil && in.spool != nil {
		in.size, err = in.spool.Seek(0, io.SeekCurrent)
	}
	in.reader = io.NewSectionReader(in.again, 0, in.size)
	return err
}

func (in *input) metered(step string) io.Reader {
	return &meteredReader{Reader: in.reader, meter: in.meter, progress: admin.Progress{Step: step, Total: in.size}}
}

func (in *input) bad(err error) error {
	if errors.Is(err, jsonl.ErrNoZone) {
		err = fmt.Errorf("%w, or give --zone", err)
	}
	return inputError{fmt.Errorf("%s: %w", in.name, err)}
}

// rehearse checks every line.
func (in *input) rehearse(ctx context.Context, check func(jsonl.Line) error) error {
	return in.readThrough(func() error { return in.each(ctx, "checking", check, func(jsonl.Line) error { return nil }) })
}

// each calls use for the lines up to the first that is bad, or that check refuses.
func (in *input) each(ctx context.Context, step string, check, use func(jsonl.Line) error) error {
	for line, err := range jsonl.Parse(in.lines(in.metered(step)), in.options) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil {
			err = check(line)
		}
		if err != nil {
			return in.bad(err)
		}
		if err := use(line); err != nil {
			return err
		}
	}
	return nil
}

type meteredReader struct {
	io.Reader
	meter    *meter
	progress admin.Progress
}

func (r *meteredReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.progress.Done += int64(n)
	r.meter.show(r.progress)
	return n, err
}
