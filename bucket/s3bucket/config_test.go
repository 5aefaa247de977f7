package s3bucket_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/kappa/kappa/bucket/s3bucket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestBadSettingsAreReportedTogether(t *testing.T) {
	for _, endpoint := range []string{"", "127.0.0.1:1", "http://key:hunter2@127.0.0.1:1", "http://127.0.0.1:1/bucket"} {
		_, err := s3bucket.New(s3bucket.Config{Endpoint: endpoint, Prefix: "a/../b", PartSize: 1})
		for _, field := range []string{"Endpoint", "Bucket", "Prefix", "Credentials", "PartSize"} {
			require.ErrorContains(t, err, "Config."+field)
		}
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestCallsToASilentServerEndWithTheirContext(t *testing.T) {
	for name, call := range map[string]func(context.Context, *s3bucket.Bucket) error{
		"Put":    func(ctx context.Context, b *s3bucket.Bucket) error { return b.Put(ctx, "d/o", strings.NewReader("x")) },
		"Get":    func(ctx context.Context, b *s3bucket.Bucket) error { _, err := b.Get(ctx, "d/o"); return err },
		"List":   func(ctx context.Context, b *s3bucket.Bucket) error { _, err := b.List(ctx, "d"); return err },
		"Delete": func(ctx context.Context, b *s3bucket.Bucket) error { return b.Delete(ctx, "d/o") },
		"Sweep":  func(ctx context.Context, b *s3bucket.Bucket) error { return b.Sweep(ctx, "d", time.Now()) },
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			release := make(chan struct{})
			server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				cancel()
				<-release
			}))
			defer server.Close()
			defer close(release)
			b, err := s3bucket.New(s3bucket.Config{Endpoint: server.URL, Bucket: "kappa", Credentials: credentials.NewStaticV4("key", "secret", "")})
			require.NoError(t, err)
			defer b.Close()
			require.ErrorIs(t, call(ctx, b), context.Canceled)
		})
	}
}
