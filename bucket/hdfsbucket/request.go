package hdfsbucket

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
)

func checkName(name string) error {
	if !fs.ValidPath(name) {
		return fmt.Errorf("%q is not a name within the bucket", name)
	}
	return nil
}

// errElsewhere marks a failure that the other namenode may not have.
var errElsewhere = errors.New("no active server has answered")

// call asks the active namenode to carry out an operation on a name, and returns the body of its answer.
func (b *hdfs) call(ctx context.Context, method, op, name string, query url.Values) (body io.ReadCloser, err error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if query.Set("op", op); b.user != "" {
		query.Set("user.name", b.user)
	}
	first := int(b.active.Load())
	for i := range b.nodes {
		index := (first + i) % len(b.nodes)
		u := b.nodes[index]
		u.Path, u.RawQuery = path.Join("/", u.Path, "webhdfs/v1", b.root, name), query.Encode()
		if body, err = b.do(ctx, method, u.String(), nil); !errors.Is(err, errElsewhere) {
			break
		}
		// A namenode that hangs uses up the context, so the next call begins with the other.
		b.active.Store(int32((index + 1) % len(b.nodes)))
	}
	if err != nil {
		return nil, fmt.Errorf("HDFS %s %s: %w", op, path.Join(b.root, name), err)
	}
	return body, nil
}

// ask is call for an answer in JSON, which it decodes unless into is nil.
func (b *hdfs) ask(ctx context.Context, method, op, name string, query url.Values, into any) error {
	body, err := b.call(ctx, method, op, name, query)
	if err != nil {
		return err
	}
	defer body.Close()
	if into == nil {
		_, err = io.Copy(io.Discard, body)
		return err
	}
	return json.NewDecoder(body).Decode(into)
}

func (b *hdfs) do(ctx context.Context, method, location string, content io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, location, content)
	if err != nil {
		return nil, errors.New("the namenode has named no datanode; check that the URL is that of its web interface")
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	response, err := b.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// The URL may have a delegation token.
		return nil, fmt.Errorf("%w: %w", errElsewhere, failure.Err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	var answer struct {
		RemoteException struct{ Exception, Message string }
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) // Otherwise the status has to do.
	switch remote := answer.RemoteException; remote.Exception {
	case "FileNotFoundException":
		return nil, fs.ErrNotExist
	case "FileAlreadyExistsException":
		return nil, fs.ErrExist
	case "StandbyException":
		return nil, errElsewhere
	default:
		message, _, _ := strings.Cut(remote.Message, "\n")
		return nil, fmt.Errorf("%s %s %.300s", response.Status, remote.Exception, message)
	}
}
