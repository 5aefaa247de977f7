package hdfsbucket_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/bucket/hdfsbucket"
	"github.com/kappa/kappa/internal/testing/buckettest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/sinktest"
)

func TestContract(t *testing.T) {
	active := sinktest.Server(t, "KAPPA_HDFS", "scripts/hdfs start")
	standby := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"RemoteException":{"exception":"StandbyException"}}`, http.StatusForbidden)
	}))
	defer standby.Close()
	open := func(t *testing.T, user, dir string) bucket.Bucket {
		b, err := hdfsbucket.New(hdfsbucket.Config{NameNodes: []string{standby.URL, active}, Dir: "/kappa/" + dir, User: user})
		require.NoError(t, err)
		return b
	}
	buckettest.Run(t, func(t *testing.T) bucket.Bucket { return open(t, "kappa", kafkatest.Name(t, "bucket")) })

	dir := kafkatest.Name(t, "names")
	const name = "a b/é?x=%41&op=DELETE#+"
	b := open(t, "kappa", dir)
	require.NoError(t, b.Create(t.Context(), name, []byte("x")))
	assert.Equal(t, []bucket.Object{{Name: name, Size: 1}}, buckettest.List(t, b, "a b"))
	assert.Equal(t, "x", string(buckettest.Read(t, b, name)))
	_, err := open(t, "stranger", dir).Get(t.Context(), name)
	require.ErrorContains(t, err, "Permission denied")
}

func TestBadSettingsAndNamesAreRefused(t *testing.T) {
	_, err := hdfsbucket.New(hdfsbucket.Config{NameNodes: []string{"hdfs://user:secret@namenode:8020"}, Dir: "/d"})
	require.ErrorContains(t, err, "http://namenode:9870")
	assert.NotContains(t, err.Error(), "secret")
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request was made") }))
	defer server.Close()
	b, err := hdfsbucket.New(hdfsbucket.Config{NameNodes: []string{server.URL}, Dir: "/d"})
	require.NoError(t, err)
	require.ErrorContains(t, b.Delete(t.Context(), "../outside"), "not a name within")
	require.ErrorContains(t, b.Create(t.Context(), "../outside", nil), "not a name within")
}
