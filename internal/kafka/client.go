package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

// Client is a connection to a cluster. It is safe for concurrent use.
type Client struct {
	cfg Config
	// A broker enforces a quota by stalling the connection that exceeded it, so
	// fetches and writes keep to connections of their own.
	control, fetches, writes *pool
	// life ends with Close.
	life context.Context
	end  context.CancelFunc

	mu sync.Mutex
	// informant is the broker that is asked about the cluster. Keeping to one
	// until it fails means that successive answers do not go back in time.
	informant    string
	brokers      []string
	leaders      map[string][]leader
	coordinators map[coordinatorKey]string
	batchLimits  map[string]int
	identities   map[string]identity
	operations   map[*operation]struct{}
	fetchers     map[*Fetcher]struct{}
	warned       time.Time
}

var errTooOld = errors.New("is older than Kafka 2.5, which exactly-once processing needs; upgrade the cluster")

// Connect checks that the cluster can be reached and is recent enough. It tries
// each address once; if none answers, the error wraps [ErrUnreachable].
func Connect(ctx context.Context, cfg Config) (*Client, error) {
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	cfg.Brokers = slices.Clone(cfg.Brokers)
	c := &Client{
		cfg:          cfg,
		leaders:      map[string][]leader{},
		coordinators: map[coordinatorKey]string{},
		batchLimits:  map[string]int{},
		identities:   map[string]identity{},
		operations:   map[*operation]struct{}{},
		fetchers:     map[*Fetcher]struct{}{},
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.control, c.fetches, c.writes = newPool(c.life, cfg), newPool(c.life, cfg), newPool(c.life, cfg)
	if err := c.bootstrap(ctx); err != nil {
		_ = c.Close()
		if ctx.Err() != nil {
			return nil, fmt.Errorf("connect to Kafka: %w", ctx.Err())
		}
		return nil, err
	}
	return c, nil
}

func (c *Client) bootstrap(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.ConnectTimeout)
	defer cancel()
	seed, err := c.greetAny(ctx, c.cfg.Brokers,
		"check the addresses, that the brokers are running, and that these listeners expect neither TLS nor SASL")
	if err != nil {
		return err
	}
	c.informant = seed
	if _, err := c.metadata(ctx, nil); err != nil {
		return fmt.Errorf("%w: %w; check that this listener does not expect SASL", ErrUnreachable, err)
	}
	if len(c.brokers) == 0 || slices.Contains(c.brokers, seed) {
		return nil
	}
	_, err = c.greetAny(ctx, c.brokers,
		seed+" answered, but names these addresses for the cluster; set the brokers' advertised.listeners to ones that this host can reach")
	return err
}

// greetAny tries all addresses at once and returns the first to answer.
func (c *Client) greetAny(ctx context.Context, addrs []string, remedy string) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs := make([]error, len(addrs))
	var wg sync.WaitGroup
	for i, addr := range addrs {
		wg.Go(func() {
			if errs[i] = c.greet(ctx, addr); errs[i] == nil {
				cancel()
			}
		})
	}
	wg.Wait()
	if i := slices.Index(errs, nil); i >= 0 {
		return addrs[i], nil
	}
	causes := make([]string, len(errs))
	for i, err := range errs {
		if errors.Is(err, errTooOld) {
			return "", err
		}
		causes[i] = err.Error()
	}
	return "", fmt.Errorf("%w (%s): %s", ErrUnreachable, strings.Join(causes, "; "), remedy)
}

func (c *Client) greet(ctx context.Context, addr string) error {
	var resp *sarama.ApiVersionsResponse
	err := c.control.call(ctx, addr, requestTimeout, func(b *sarama.Broker) (err error) {
		resp, err = b.ApiVersions(&sarama.ApiVersionsRequest{})
		return err
	})
	if err != nil {
		return err
	}
	// Version 3 of TxnOffsetCommit carries the generation, and came with 2.5.
	const txnOffsetCommit = 28
	for _, api := range resp.ApiKeys {
		if api.ApiKey == txnOffsetCommit && api.MaxVersion >= 3 {
			return nil
		}
	}
	return fmt.Errorf("broker %s %w", addr, errTooOld)
}

// Close closes the Client's Fetchers and connections. Calls in progress return
// [ErrClosed]. Closing twice is harmless.
func (c *Client) Close() error {
	c.end()
	c.mu.Lock()
	fetchers := c.fetchers
	c.fetchers = map[*Fetcher]struct{}{}
	c.mu.Unlock()
	for f := range fetchers {
		f.Close()
	}
	c.control.close()
	c.fetches.close()
	c.writes.close()
	return nil
}

// ask runs exchange once on the informant, and picks another if it is silent.
func (c *Client) ask(ctx context.Context, exchange func(*sarama.Broker) error) error {
	c.mu.Lock()
	addr := c.informant
	c.mu.Unlock()
	err := c.control.call(ctx, addr, requestTimeout, exchange)
	if _, silent := errors.AsType[*linkError](err); silent {
		c.replaceInformant(addr)
	}
	return err
}

func (c *Client) replaceInformant(failed string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.informant != failed {
		return
	}
	known := slices.Concat(c.brokers, c.cfg.Brokers)
	slices.Sort(known)
	known = slices.Compact(known)
	c.informant = known[(slices.Index(known, failed)+1)%len(known)]
}
