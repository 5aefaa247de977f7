package s3bucket

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/kappa/kappa/bucket"
)

// Bucket is a [bucket.Bucket] in S3.
type Bucket struct {
	core         *minio.Core
	name, prefix string
	partSize     int64
	// transport is nil if it is the user's.
	transport *http.Transport
}

var _ bucket.Bucket = (*Bucket)(nil)

// Close closes idle connections, which otherwise last a minute.
func (b *Bucket) Close() {
	if b.transport != nil {
		b.transport.CloseIdleConnections()
	}
}

func (b *Bucket) key(name string) string { return path.Join(b.prefix, name) }

// failure names the request, and the service's code for what went wrong.
func (b *Bucket) failure(action, name string, err error) error {
	if err == nil {
		return nil
	}
	switch code := minio.ToErrorResponse(err).Code; code {
	case "":
	case minio.NoSuchKey:
		err = fs.ErrNotExist
	case minio.PreconditionFailed:
		err = fs.ErrExist
	default:
		err = fmt.Errorf("%s: %w", code, err)
	}
	return fmt.Errorf("%s s3://%s/%s: %w", action, b.name, b.key(name), err)
}

// Get implements [bucket.Bucket].
func (b *Bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := b.core.GetObject(ctx, b.name, b.key(name), minio.GetObjectOptions{})
	return body, b.failure("get", name, err)
}

// List implements [bucket.Bucket].
func (b *Bucket) List(ctx context.Context, dir string) ([]bucket.Object, error) {
	files, err := b.list(ctx, dir, false)
	var objects []bucket.Object
	for _, f := range files {
		objects = append(objects, f.Object)
	}
	return objects, err
}

// Walk implements [bucket.Walker].
func (b *Bucket) Walk(ctx context.Context, dir string) ([]bucket.File, error) {
	return b.list(ctx, dir, true)
}

func (b *Bucket) list(ctx context.Context, dir string, recursive bool) (files []bucket.File, _ error) {
	prefix := strings.TrimPrefix(b.key(dir)+"/", "./")
	for o := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, Recursive: recursive}) {
		if o.Err != nil {
			return nil, b.failure("list", dir, o.Err)
		}
		if !strings.HasSuffix(o.Key, "/") {
			files = append(files, bucket.File{Object: bucket.Object{Name: path.Join(dir, strings.TrimPrefix(o.Key, prefix)), Size: o.Size}, Modified: o.LastModified})
		}
	}
	// The listing ends early, with no error, if ctx does.
	if err := ctx.Err(); err != nil {
		return nil, b.failure("list", dir, err)
	}
	return files, nil
}

// Delete implements [bucket.Bucket].
func (b *Bucket) Delete(ctx context.Context, name string) error {
	return b.failure("delete", name, b.core.RemoveObject(ctx, b.name, b.key(name), minio.RemoveObjectOptions{}))
}
