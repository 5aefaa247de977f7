package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/IBM/sarama"
)

// OpenTransactions returns the transactional ids that have a transaction open, as far as the
// client may describe them. It asks each broker once, and returns what it has learnt together
// with any error. Brokers before Kafka 3.0 do not tell.
func (c *Client) OpenTransactions(ctx context.Context) (ids []string, err error) {
	resp, err := c.metadata(ctx, nil)
	if err != nil {
		return nil, err
	}
	for _, addr := range brokerAddrs(resp) {
		listed, failure := c.cfg.listTransactions(ctx, addr)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("list the transactions of broker %s: %w", addr, failure))
		}
		ids = append(ids, listed...)
	}
	return ids, err
}

// listTransactions uses a connection of its own, since the pools' are held to the requests of
// Kafka 2.8.
func (cfg Config) listTransactions(ctx context.Context, addr string) (ids []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &conn{sock: &socket{Conn: raw, raw: raw}, broker: sarama.NewBroker(addr), cancel: cancel}
	if cfg.TLS != nil {
		c.sock, _ = secure(raw, addr, cfg.TLS)
	}
	defer c.close()
	defer context.AfterFunc(ctx, c.interrupt)()
	settings := cfg.sarama(ctx, c.sock)
	settings.Version = sarama.V3_0_0_0
	if err := c.shakeHands(settings); err != nil {
		return nil, err
	}
	resp, err := c.broker.ListTransactions(&sarama.ListTransactionsRequest{StateFilters: []string{"Ongoing"}, DurationFilter: -1})
	if err != nil {
		return nil, err
	}
	for _, t := range resp.TransactionStates {
		ids = append(ids, t.TransactionalID)
	}
	return ids, Refusal(resp.ErrorCode, "transactions")
}
