package buckettest

import (
	"errors"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/kappa/kappa/bucket/s3bucket"
)

// S3Config returns the settings of the server that KAPPA_S3 names.
func S3Config() (s3bucket.Config, error) {
	u, err := url.Parse(os.Getenv("KAPPA_S3"))
	if err != nil {
		return s3bucket.Config{}, errors.New("KAPPA_S3 must be http://KEY:SECRET@HOST:PORT/BUCKET")
	}
	secret, _ := u.User.Password()
	return s3bucket.Config{
		Endpoint: "http://" + u.Host, Bucket: strings.Trim(u.Path, "/"), Credentials: credentials.NewStaticV4(u.User.Username(), secret, ""),
	}, nil
}
