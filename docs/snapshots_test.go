package docs_test

import (
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/bucket/s3bucket"
)

func withS3(config *kappa.Config, endpoint string) error {
	b, err := s3bucket.New(s3bucket.Config{
		Endpoint:    endpoint, // such as https://s3.eu-west-1.amazonaws.com
		Bucket:      "stream-state",
		Prefix:      "prod",
		Credentials: credentials.NewEnvAWS(),
	})
	if err != nil {
		return err
	}
	config.Snapshots = kappa.Snapshots{Bucket: b, Interval: 30 * time.Minute}
	return nil
}

func TestSnapshotSettings(t *testing.T) {
	config := kappa.Config{ID: "ad-stats", Brokers: []string{"localhost:9092"}, StateDir: t.TempDir()}
	check := func() error {
		_, err := kappa.New(copyClicks(), config)
		return err
	}
	require.NoError(t, withS3(&config, "http://127.0.0.1:1"))
	require.NoError(t, check())
	config.Snapshots = kappa.Snapshots{Bucket: bucket.Dir("/mnt/shared/snapshots")}
	require.NoError(t, check())

	config.Snapshots.Interval, config.Snapshots.Keep, config.Snapshots.Timeout = -1, -1, -1
	for _, field := range []string{"Interval", "Keep", "Timeout"} {
		require.ErrorContains(t, check(), "Config.Snapshots."+field)
	}
	config.Snapshots.Bucket = nil
	require.ErrorContains(t, check(), "no Bucket")
}
