package s3bucket

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// S3's limits on a multipart upload.
const (
	minPartSize = 5 << 20
	maxPartSize = 5 << 30
	maxParts    = 10_000
)

// attempts is how often a request is tried. A restore waits meanwhile, and has the
// changelog to fall back on.
const attempts = 3

// Config says where a bucket is. Endpoint, Bucket and Credentials are required.
type Config struct {
	// Endpoint is the service's URL, such as https://s3.eu-west-1.amazonaws.com.
	Endpoint string
	// Region defaults to the one in an Amazon endpoint. Otherwise the service is asked.
	Region string
	// Bucket must exist.
	Bucket string
	// Prefix is a directory within the bucket, such as "kappa/prod". Default: the top.
	Prefix string
	// Credentials come from minio-go's credentials package: NewStaticV4 for a key,
	// NewEnvAWS for the environment, or NewIAM for a role.
	Credentials *credentials.Credentials
	// PartSize is the memory in bytes that an upload takes. An object can have 10,000
	// parts. The default is the least that S3 allows, 5 MiB, for objects up to 48 GiB.
	PartSize int64
	// Transport can set a proxy or a private certificate authority. Default: minio-go's.
	Transport http.RoundTripper
}

// New checks the settings, and reports all their faults together. It makes no request.
func New(cfg Config) (*Bucket, error) {
	b := &Bucket{name: cfg.Bucket, prefix: strings.Trim(cfg.Prefix, "/"), partSize: cmp.Or(cfg.PartSize, minPartSize)}
	var errs []error
	endpoint, err := url.Parse(cfg.Endpoint)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" ||
		endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" || endpoint.RawQuery != "" {
		// It is not quoted, since it may hold a password.
		errs = append(errs, errors.New("s3bucket: Config.Endpoint must be https://host[:port] or http://host[:port], with no user, path or query"))
	}
	if err := s3utils.CheckValidBucketName(cfg.Bucket); err != nil {
		errs = append(errs, fmt.Errorf("s3bucket: Config.Bucket is %q: %w", cfg.Bucket, err))
	}
	if b.prefix != "" && !fs.ValidPath(b.prefix) {
		errs = append(errs, fmt.Errorf(`s3bucket: Config.Prefix is %q; give a path without "//", "." or ".."`, cfg.Prefix))
	}
	if cfg.Credentials == nil {
		errs = append(errs, errors.New("s3bucket: Config.Credentials is nil; use credentials.NewStaticV4 for a key, or credentials.NewIAM for a role"))
	}
	if b.partSize < minPartSize || b.partSize > maxPartSize {
		errs = append(errs, fmt.Errorf("s3bucket: Config.PartSize is %d; S3 allows 5 MiB to 5 GiB", cfg.PartSize))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}

	secure := endpoint.Scheme == "https"
	if cfg.Transport == nil {
		if b.transport, err = minio.DefaultTransport(secure); err != nil {
			return nil, fmt.Errorf("s3bucket: %w", err)
		}
		cfg.Transport = b.transport
	}
	b.core, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds: cfg.Credentials, Secure: secure, Region: cfg.Region, Transport: cfg.Transport, MaxRetries: attempts,
	})
	if err != nil {
		return nil, fmt.Errorf("s3bucket: Config.Endpoint: %w", err)
	}
	return b, nil
}
