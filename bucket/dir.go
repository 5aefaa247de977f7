package bucket

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// unfinished begins the name of a file that is being written.
const unfinished = ".unfinished-"

// hungAfter is how long a call may outlast its context before it is given up.
const hungAfter = 2 * time.Second

// Dir returns a bucket of files under root, which is typically a mount that all
// instances share. Directories are made as they are needed. Only the process's user may
// read them and the files.
//
// A file system call cannot be interrupted. If one hangs, the bucket's method still
// returns two seconds after its context ends, and leaves a goroutine to wait for the call.
func Dir(root string) Bucket { return directory{root, 0o700} }

// SharedDir is [Dir] for files that other users need, such as the readers of a data lake. The
// umask, and any default ACL of root, decide who may read and write them.
func SharedDir(root string) Bucket { return directory{root, 0o777} }

type directory struct {
	root string
	// mode is that of new directories. Files have it without the right to execute.
	mode fs.FileMode
}

func (d directory) locate(name string) (string, error) {
	if d.root == "" {
		return "", errors.New("bucket.Dir was given an empty path; name a directory")
	}
	local, err := filepath.Localize(name)
	if err != nil {
		return "", fmt.Errorf("%q is not a name within the bucket: %w", name, err)
	}
	return filepath.Join(d.root, local), nil
}

// at calls do with a name's path, and gives up on it if it hangs.
func (d directory) at(ctx context.Context, name string, do func(path string) error) error {
	local, err := d.locate(name)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	return await(ctx, detach(func() error { return do(local) }))
}

func detach(do func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- do() }()
	return result
}

// await lets a call finish after ctx has ended, so that on storage that works nothing is
// written, or left half written, once the caller has stopped.
func await(ctx context.Context, result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	select {
	case <-result: //nolint:errcheck // the end of the context is the cause that the caller is given
	case <-time.After(hungAfter):
	}
	return ctx.Err()
}

func (d directory) Put(ctx context.Context, name string, content io.Reader) error {
	return d.write(ctx, name, content, os.Rename)
}

// Create needs a file system with hard links: unlike a rename, a link replaces nothing.
func (d directory) Create(ctx context.Context, name string, content []byte) error {
	return d.write(ctx, name, bytes.NewReader(content), func(temp, final string) error {
		if err := os.Link(temp, final); err != nil {
			return err
		}
		return remove(temp)
	})
}

func (d directory) write(ctx context.Context, name string, content io.Reader, publish func(temp, final string) error) error {
	local, err := d.locate(name)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	r, w := io.Pipe()
	defer context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })()
	written := detach(func() error {
		err := d.writeFile(local, r, publish)
		r.CloseWithError(err)
		return err
	})
	_, err = io.Copy(w, content)
	w.CloseWithError(cmp.Or(err, ctx.Err()))
	return await(ctx, written)
}

// writeFile makes the file appear through publish, once its content is on disk.
func (d directory) writeFile(name string, content io.Reader, publish func(temp, final string) error) error {
	dir := filepath.Dir(name)
	if err := d.makeDir(dir); err != nil {
		return err
	}
	temp := filepath.Join(dir, fmt.Sprintf("%s%016x", unfinished, rand.Uint64()))
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, d.mode&^0o111)
	if err != nil {
		return err
	}
	if _, err = io.Copy(f, content); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = publish(temp, name)
	}
	if err != nil {
		return errors.Join(err, remove(temp))
	}
	syncDir(dir)
	return nil
}

// makeDir is [os.MkdirAll] for directories that must outlast a loss of power.
func (d directory) makeDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := d.makeDir(parent); err != nil {
		return err
	}
	defer syncDir(parent)
	return os.MkdirAll(dir, d.mode)
}

// syncDir puts a directory's names on disk, where the system can: Windows and some mounts cannot.
func syncDir(dir string) {
	if f, err := os.Open(dir); err == nil {
		_ = f.Sync()
		_ = f.Close()
	}
}

func (d directory) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	err := d.at(ctx, name, func(local string) error {
		f, err := os.Open(local)
		if err != nil {
			return err
		}
		go func() {
			defer stop()
			_, err := io.Copy(w, f)
			w.CloseWithError(errors.Join(err, f.Close()))
		}()
		return nil
	})
	if err != nil {
		stop()
		r.CloseWithError(err)
		return nil, err
	}
	return r, nil
}

func (d directory) List(ctx context.Context, dir string) ([]Object, error) {
	var objects []Object
	err := d.at(ctx, dir, func(local string) error {
		return eachFile(local, func(f fs.FileInfo) error {
			if !strings.HasPrefix(f.Name(), unfinished) {
				objects = append(objects, Object{Name: path.Join(dir, f.Name()), Size: f.Size()})
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// Walk follows links, as a mounted volume may consist of them.
func (d directory) Walk(ctx context.Context, dir string) ([]File, error) {
	var files []File
	if err := d.at(ctx, dir, func(local string) error { return walk(ctx, local, dir, nil, &files) }); err != nil {
		return nil, err
	}
	return files, nil
}

// walk passes over a link to one of the directories that it is within.
func walk(ctx context.Context, local, name string, within []fs.FileInfo, files *[]File) error {
	info, err := os.Stat(local)
	switch {
	case err != nil:
		return unlessMissing(err)
	case info.Mode().IsRegular() && !strings.HasPrefix(info.Name(), unfinished):
		*files = append(*files, File{Object{Name: name, Size: info.Size()}, info.ModTime()})
		return nil
	case !info.IsDir() || slices.ContainsFunc(within, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }):
		return nil
	}
	entries, err := os.ReadDir(local)
	for _, entry := range entries {
		if err := cmp.Or(ctx.Err(), walk(ctx, filepath.Join(local, entry.Name()), path.Join(name, entry.Name()), append(within, info), files)); err != nil {
			return err
		}
	}
	return unlessMissing(err)
}

func (d directory) Delete(ctx context.Context, name string) error { return d.at(ctx, name, remove) }

func (d directory) Sweep(ctx context.Context, dir string, before time.Time) error {
	return d.at(ctx, dir, func(local string) error {
		return eachFile(local, func(f fs.FileInfo) error {
			if strings.HasPrefix(f.Name(), unfinished) && f.ModTime().Before(before) {
				return remove(filepath.Join(local, f.Name()))
			}
			return nil
		})
	})
}

// eachFile visits a directory's regular files, which others may be removing.
func eachFile(dir string, visit func(fs.FileInfo) error) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return unlessMissing(err)
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && info.Mode().IsRegular() {
			err = visit(info)
		}
		if err := unlessMissing(err); err != nil {
			return err
		}
	}
	return nil
}

func remove(name string) error { return unlessMissing(os.Remove(name)) }

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
