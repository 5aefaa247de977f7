package broker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// Config describes a cluster. The zero value is one broker on a free port.
type Config struct {
	// Listen is the first broker's loopback address, such as "localhost:9092".
	// Further brokers take free ports on the same host. The default is a free
	// port on 127.0.0.1.
	Listen string
	// Brokers is the number of brokers. The default is 1.
	Brokers int
}

// Broker is a running cluster. It is safe for concurrent use.
type Broker struct {
	addrs []string

	// mu keeps calls away from a closed cluster, which would never answer.
	mu      sync.Mutex
	cluster cluster // nil once closed
}

// cluster keeps kfake's generic types from being compiled anew in each package that imports this one.
type cluster interface {
	CreateTopic(name string, partitions int32, configs map[string]string) error
	Close()
}

// kfake's cleaner compacts away committed values in favour of uncommitted
// ones, and applies retention to topics that are only compacted. An interval of
// a century keeps it from ever running.
const cleanerInterval = 100 * 365 * 24 * time.Hour

// Start returns a cluster that is ready for clients.
func Start(cfg Config) (*Broker, error) {
	if cfg.Brokers < 0 {
		return nil, fmt.Errorf("broker: Config.Brokers is %d: want at least 1, or 0 for the default", cfg.Brokers)
	}
	next, err := loopback(cmp.Or(cfg.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	fake, err := kfake.NewCluster(
		kfake.NumBrokers(max(cfg.Brokers, 1)),
		kfake.DefaultNumPartitions(1),
		kfake.GroupMinSessionTimeout(100*time.Millisecond),
		kfake.BrokerConfigs(map[string]string{
			"log.cleaner.backoff.ms": strconv.FormatInt(cleanerInterval.Milliseconds(), 10),
			"log.retention.ms":       "-1",
		}),
		kfake.ListenFn(func(network, _ string) (net.Listener, error) {
			addr := next
			next = netip.AddrPortFrom(next.Addr(), 0)
			return net.Listen(network, addr.String())
		}),
	)
	if err != nil {
		return nil, fmt.Errorf("broker: %w; leave Config.Listen empty for a free port", err)
	}
	return &Broker{addrs: fake.ListenAddrs(), cluster: fake}, nil
}

// loopback parses an address, refusing one that another machine could reach:
// the cluster authenticates nobody.
func loopback(listen string) (netip.AddrPort, error) {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf(`broker: Config.Listen: %w; want the form "localhost:9092"`, err)
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	addr, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil || !addr.Addr().IsLoopback() {
		return netip.AddrPort{}, fmt.Errorf(`broker: Config.Listen is %q: want a loopback address and a port up to %d, such as "localhost:9092"`, listen, math.MaxUint16)
	}
	return addr, nil
}

// Addrs returns the brokers' addresses, as host:port.
func (b *Broker) Addrs() []string { return slices.Clone(b.addrs) }

var legalTopic = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CreateTopic creates a topic. It fails if the topic exists.
func (b *Broker) CreateTopic(name string, partitions int32) error {
	if err := b.createTopic(name, partitions); err != nil {
		return fmt.Errorf("broker: create topic %q: %w", name, err)
	}
	return nil
}

func (b *Broker) createTopic(name string, partitions int32) error {
	if !legalTopic.MatchString(name) || name == "." || name == ".." {
		return errors.New(`a name is 1 to 249 letters, digits, ".", "_" or "-", and is not "." or ".."`)
	}
	if partitions < 1 {
		return fmt.Errorf("%d partitions: want at least 1", partitions)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cluster == nil {
		return errors.New("the cluster is closed")
	}
	return b.cluster.CreateTopic(name, partitions, nil)
}

// Close stops the cluster and discards its records. Closing twice is harmless.
func (b *Broker) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cluster != nil {
		b.cluster.Close()
		b.cluster = nil
	}
}
