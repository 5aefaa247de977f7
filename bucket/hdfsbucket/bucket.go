// Package hdfsbucket is a [bucket.Bucket] in HDFS, for snapshots, files and Delta tables. Start with [New].
//
// It speaks WebHDFS, which every namenode serves. A bucket needs a rename that refuses to replace a file, and the Go
// client of Hadoop's own protocol has none.
package hdfsbucket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/bucket"
)

// Config says where the files are.
type Config struct {
	// NameNodes are URLs such as "http://namenode:9870". Give each of a pair; the one that is active is used.
	NameNodes []string
	// Dir is the bucket's root, as an absolute path.
	Dir string
	// User is the name that a cluster without Kerberos takes on trust.
	User string
	// Client makes the requests. For Kerberos or a gateway, give it a transport that logs in. Default: [http.DefaultClient].
	Client *http.Client
	// Shared lets every user read the files, as the readers of a data lake may need to. Default: only their owner can.
	Shared bool
}

// unfinished begins the name of a file that is being written.
const unfinished = ".unfinished-"

// New returns a bucket that is also a [bucket.Walker]. It makes no request.
func New(cfg Config) (bucket.Bucket, error) {
	b := &hdfs{root: cfg.Dir, user: cfg.User, client: cmp.Or(cfg.Client, http.DefaultClient), permission: "600"}
	if cfg.Shared {
		b.permission = "644"
	}
	for _, text := range cfg.NameNodes {
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
			return nil, errors.New("hdfsbucket: each of Config.NameNodes must be an http or https URL without credentials, such as http://namenode:9870")
		}
		b.nodes = append(b.nodes, *u)
	}
	if len(b.nodes) == 0 || !path.IsAbs(cfg.Dir) {
		return nil, errors.New(`hdfsbucket: give Config.NameNodes, and a Config.Dir such as "/data/kappa"`)
	}
	return b, nil
}

type hdfs struct {
	nodes                  []url.URL
	root, user, permission string
	client                 *http.Client
	// active is the index of the namenode that answered last.
	active atomic.Int32
}

func (b *hdfs) Put(ctx context.Context, name string, content io.Reader) error {
	return b.write(ctx, name, content, "OVERWRITE")
}

func (b *hdfs) Create(ctx context.Context, name string, content []byte) error {
	return b.write(ctx, name, bytes.NewReader(content), "NONE")
}

// write makes a file under another name, and renames it once it is whole.
func (b *hdfs) write(ctx context.Context, name string, content io.Reader, renameOption string) error {
	if err := checkName(name); err != nil {
		return err
	}
	temp := path.Join(path.Dir(name), unfinished+rand.Text())
	var redirect struct{ Location string }
	err := b.ask(ctx, http.MethodPut, "CREATE", temp, url.Values{"noredirect": {"true"}, "permission": {b.permission}}, &redirect)
	if err == nil {
		err = b.upload(ctx, redirect.Location, content)
	}
	if err == nil {
		err = b.ask(ctx, http.MethodPut, "RENAME", temp, url.Values{"destination": {path.Join(b.root, name)}, "renameoptions": {renameOption}}, nil)
	}
	if err != nil {
		_ = b.Delete(ctx, temp) // Sweep gets what this does not.
		return fmt.Errorf("writing %s: %w", path.Join(b.root, name), err)
	}
	return nil
}

// upload goes through a pipe, since a transport may read a request's body after the call has returned.
func (b *hdfs) upload(ctx context.Context, location string, content io.Reader) error {
	r, w := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		body, err := b.do(ctx, http.MethodPut, location, r)
		if err == nil {
			err = body.Close()
		}
		r.CloseWithError(cmp.Or(err, errors.New("the datanode has answered before the end of the file")))
		sent <- err
	}()
	_, err := io.Copy(w, content)
	w.CloseWithError(err)
	if failure := <-sent; err == nil || errors.Is(err, io.ErrClosedPipe) && failure != nil {
		err = failure
	}
	return cmp.Or(ctx.Err(), err)
}

func (b *hdfs) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	return b.call(ctx, http.MethodGet, "OPEN", name, url.Values{})
}

func (b *hdfs) Delete(ctx context.Context, name string) error {
	return b.ask(ctx, http.MethodDelete, "DELETE", name, url.Values{}, nil)
}

// each visits a directory's files, and with deep those below it too.
func (b *hdfs) each(ctx context.Context, dir string, deep bool, visit func(bucket.File) error) error {
	var listing struct {
		FileStatuses struct {
			FileStatus []struct {
				PathSuffix, Type         string
				Length, ModificationTime int64
			}
		}
	}
	err := b.ask(ctx, http.MethodGet, "LISTSTATUS", dir, url.Values{}, &listing)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range listing.FileStatuses.FileStatus {
		switch name := path.Join(dir, entry.PathSuffix); {
		case err != nil:
		case entry.Type == "FILE":
			err = visit(bucket.File{Object: bucket.Object{Name: name, Size: entry.Length}, Modified: time.UnixMilli(entry.ModificationTime)})
		case deep && entry.Type == "DIRECTORY":
			err = b.each(ctx, name, true, visit)
		}
	}
	return err
}

func finished(f bucket.File) bool { return !strings.HasPrefix(path.Base(f.Name), unfinished) }

func (b *hdfs) List(ctx context.Context, dir string) (objects []bucket.Object, _ error) {
	err := b.each(ctx, dir, false, func(f bucket.File) error {
		if finished(f) {
			objects = append(objects, f.Object)
		}
		return nil
	})
	return objects, err
}

func (b *hdfs) Walk(ctx context.Context, dir string) (files []bucket.File, _ error) {
	err := b.each(ctx, dir, true, func(f bucket.File) error {
		if finished(f) {
			files = append(files, f)
		}
		return nil
	})
	return files, err
}

func (b *hdfs) Sweep(ctx context.Context, dir string, before time.Time) error {
	return b.each(ctx, dir, false, func(f bucket.File) error {
		if finished(f) || !f.Modified.Before(before) {
			return nil
		}
		return b.Delete(ctx, f.Name)
	})
}
