package s3bucket

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/minio/minio-go/v7"
)

// abortTimeout bounds how long a failed upload's removal can hold up a stop. What it
// leaves is swept later.
const abortTimeout = 2 * time.Second

// smallObject is how much Put reads before it allocates a whole part.
const smallObject = 64 << 10

// Put implements [bucket.Bucket]. Content smaller than a part takes one request.
//
// minio-go's PutObject is not used for the whole: it takes io.ErrUnexpectedEOF from
// content for its end, and would publish what came before.
func (b *Bucket) Put(ctx context.Context, name string, content io.Reader) error {
	part, err := fill(make([]byte, smallObject), 0, content)
	if len(part) == smallObject {
		buffer := make([]byte, b.partSize)
		part, err = fill(buffer, copy(buffer, part), content)
	}
	switch {
	case err != nil:
	case int64(len(part)) < b.partSize:
		_, err = b.core.PutObject(ctx, b.name, b.key(name), bytes.NewReader(part), int64(len(part)), digest(part), "", minio.PutObjectOptions{})
	default:
		err = b.putParts(ctx, b.key(name), part, content)
	}
	return b.failure("put", name, err)
}

// Create implements [bucket.Bucket] by one request with If-None-Match, which the service
// must check as it stores the object. Amazon S3 does, and SeaweedFS 4.18.
func (b *Bucket) Create(ctx context.Context, name string, content []byte) error {
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	_, err := b.core.PutObject(ctx, b.name, b.key(name), bytes.NewReader(content), int64(len(content)), digest(content), "", options)
	return b.failure("create", name, err)
}

// putParts uploads a full buffer, and then the rest through the same buffer.
func (b *Bucket) putParts(ctx context.Context, key string, buffer []byte, rest io.Reader) (err error) {
	id, err := b.core.NewMultipartUpload(ctx, b.name, key, minio.PutObjectOptions{})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
			defer cancel()
			_ = b.core.AbortMultipartUpload(ctx, b.name, key, id)
		}
	}()
	var parts []minio.CompletePart
	for part := buffer; len(part) > 0; {
		number := len(parts) + 1
		if number > maxParts {
			return fmt.Errorf("it needs more than %d parts of %d bytes; raise Config.PartSize", maxParts, b.partSize)
		}
		sent, err := b.core.PutObjectPart(ctx, b.name, key, id, number, bytes.NewReader(part), int64(len(part)),
			minio.PutObjectPartOptions{Md5Base64: digest(part)})
		if err != nil {
			return err
		}
		parts = append(parts, minio.CompletePart{PartNumber: number, ETag: sent.ETag})
		if part, err = fill(buffer, 0, rest); err != nil {
			return err
		}
	}
	_, err = b.core.CompleteMultipartUpload(ctx, b.name, key, id, parts, minio.PutObjectOptions{})
	return err
}

// fill reads into buffer[filled:] until that is full or r has ended.
func fill(buffer []byte, filled int, r io.Reader) ([]byte, error) {
	for filled < len(buffer) {
		n, err := r.Read(buffer[filled:])
		if filled += n; err == io.EOF {
			break
		}
		if err != nil {
			return nil, err
		}
	}
	return buffer[:filled], nil
}

// digest is a Content-MD5 header, by which the service refuses what was damaged on the way.
func digest(b []byte) string {
	sum := md5.Sum(b)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Sweep implements [bucket.Bucket], by aborting multipart uploads.
func (b *Bucket) Sweep(ctx context.Context, dir string, before time.Time) error {
	var errs []error
	for u := range b.core.ListIncompleteUploads(ctx, b.name, b.key(dir)+"/", true) {
		err := u.Err
		if err == nil {
			err = b.abortIfBefore(ctx, u, before)
		}
		if err != nil && minio.ToErrorResponse(err).Code != minio.NoSuchUpload {
			errs = append(errs, b.failure("sweep", dir, err))
		}
	}
	return errors.Join(errs...)
}

// abortIfBefore goes by the first part's time where the listing gives none, as in
// SeaweedFS. An upload that has neither takes no space, and is left.
func (b *Bucket) abortIfBefore(ctx context.Context, u minio.ObjectMultipartInfo, before time.Time) error {
	began := u.Initiated
	if began.IsZero() {
		listed, err := b.core.ListObjectParts(ctx, b.name, u.Key, u.UploadID, 0, 1)
		if err != nil || len(listed.ObjectParts) == 0 {
			return err
		}
		began = listed.ObjectParts[0].LastModified
	}
	if !began.Before(before) {
		return nil
	}
	return b.core.AbortMultipartUpload(ctx, b.name, u.Key, u.UploadID)
}
