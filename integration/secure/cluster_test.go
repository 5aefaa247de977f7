package secure

import (
	"crypto/rand"
	"crypto/tls"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kappa/kappa/internal/testing/kafkatest"
)

var (
	withKafka = flag.Bool("kafka", false, "start a secured Kafka, which needs Java")
	firstPort = flag.Int("port", 32092, "with -kafka, the first of four ports")
)

const (
	user      = "app"
	principal = "User:" + user
	patience  = time.Minute
	pause     = 20 * time.Millisecond
)

// cluster is one broker with a listener of each kind. On plain, all is allowed.
type cluster struct {
	mutual, sasl, plain []string
	authority           *kafkatest.Authority
	admin               *kadm.Client
	password            string
}

func TestSecuredKafka(t *testing.T) {
	if !*withKafka {
		t.Skip("needs -kafka")
	}
	c := start(t)
	t.Run("logins", c.testLogins)
	t.Run("refusals", c.testRefusals)
	t.Run("expiring sessions", c.testExpiringSessions)
	t.Run("the documented ACLs suffice", c.testACLsSuffice)
	t.Run("each documented ACL is needed", c.testEachACLIsNeeded)
	t.Run("sources and sinks need their ACLs, and no others", c.testACLsOfSourcesAndSinks)
}

func start(t *testing.T) *cluster {
	// SASLprep would change the password's space, and Kafka does not apply it.
	c := &cluster{authority: kafkatest.NewAuthority(t), password: rand.Text() + "\u00a0"}
	env := append(os.Environ(), "KAPPA_KAFKA_DIR="+t.TempDir(), fmt.Sprint("KAPPA_KAFKA_PORT=", *firstPort))
	script := func(args ...string) ([]byte, error) {
		cmd := exec.Command("../../scripts/kafka", args...)
		cmd.Env, cmd.Stderr = env, t.Output()
		return cmd.Output()
	}
	out, err := script("start-secure", c.authority.BrokerFiles())
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := script("stop")
		assert.NoError(t, err)
	})
	addrs := strings.Split(strings.TrimSpace(string(out)), ",")
	require.Len(t, addrs, 3)
	c.mutual, c.sasl, c.plain = addrs[:1], addrs[1:2], addrs[2:]
	c.admin = kafkatest.Admin(t, c.plain)

	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := c.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: c.password}})
		require.NoError(t, err)
		require.NoError(t, altered.Error())
	}
	require.Eventually(t, func() bool {
		users, err := c.admin.DescribeUserSCRAMs(t.Context(), user)
		return err == nil && len(users[user].CredInfos) == 2
	}, patience, pause)
	return c
}

func (c *cluster) tls(certificates ...tls.Certificate) *tls.Config {
	return &tls.Config{RootCAs: c.authority.Pool(), Certificates: certificates}
}

// grant creates ACLs, and waits until the broker applies them.
func (c *cluster) grant(t *testing.T, acls *kadm.ACLBuilder) {
	t.Helper()
	created, err := c.admin.CreateACLs(t.Context(), acls.AllowHosts("*"))
	require.NoError(t, err)
	for _, result := range created {
		require.NoError(t, result.Err)
	}
	require.Eventually(t, func() bool {
		found, err := c.admin.DescribeACLs(t.Context(), acls)
		n := 0
		for _, result := range found {
			n += len(result.Described)
		}
		return err == nil && n == len(created)
	}, patience, pause)
}
