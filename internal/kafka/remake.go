package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/IBM/sarama"
)

// TopicSpecs returns, for those of the topics that exist, what would create them again: their
// partitions, their replication, and the settings that they do not inherit.
func (c *Client) TopicSpecs(ctx context.Context, names []string) (specs map[string]TopicSpec, err error) {
	err = c.retry(ctx, "describe topics", func() error {
		found, err := c.metadata(ctx, names)
		if err != nil {
			return err
		}
		specs = map[string]TopicSpec{}
		req := &sarama.DescribeConfigsRequest{Version: 2}
		for _, t := range found.Topics {
			if t.Err == sarama.ErrUnknownTopicOrPartition {
				continue
			}
			if t.Err != sarama.ErrNoError || len(t.Partitions) == 0 {
				return Worst(Refusal(t.Err, topicSubject(t.Name)), errOmitted)
			}
			specs[t.Name] = TopicSpec{Name: t.Name, Partitions: int32(len(t.Partitions)), Replication: int16(len(t.Partitions[0].Replicas)), Configs: map[string]string{}}
			req.Resources = append(req.Resources, &sarama.ConfigResource{Type: sarama.TopicResource, Name: t.Name})
		}
		if len(specs) == 0 {
			return nil
		}
		return c.ask(ctx, func(b *sarama.Broker) error {
			resp, err := b.DescribeConfigs(req)
			if err != nil {
				return err
			}
			for _, r := range resp.Resources {
				err = Worst(err, Needing("DescribeConfigs", explained(sarama.KError(r.ErrorCode), topicSubject(r.Name), &r.ErrorMsg)))
				for _, entry := range r.Configs {
					if spec, asked := specs[r.Name]; asked && entry.Source == sarama.SourceTopic {
						spec.Configs[entry.Name] = entry.Value
					}
				}
			}
			return err
		})
	})
	return specs, err
}

// MayCreate returns an [ErrNotAuthorized] unless the client has the right to create the topics.
// It creates none. Brokers check that right before they look whether a topic exists.
func (c *Client) MayCreate(ctx context.Context, names []string) error {
	req := &sarama.CreateTopicsRequest{Version: 4, Timeout: brokerTimeout, ValidateOnly: true, TopicDetails: map[string]*sarama.TopicDetail{}}
	for _, name := range names {
		req.TopicDetails[name] = &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: -1}
	}
	return c.retry(ctx, "check the right to create topics", func() error {
		return c.askController(ctx, func(b *sarama.Broker) error {
			resp, err := b.CreateTopics(req)
			if err != nil {
				return err
			}
			for name, result := range resp.TopicErrors {
				refused := Needing("Create", explained(result.Err, topicSubject(name), result.ErrMsg))
				if result.Err == sarama.ErrTopicAuthorizationFailed || refused != nil && classify(refused) < missing {
					err = Worst(err, refused)
				}
			}
			return err
		})
	})
}

// DeleteTopicsEverywhere is [Client.DeleteTopics] for names that may be used again at once. It
// returns when no broker knows the topics any longer, and the Client has forgotten them.
func (c *Client) DeleteTopicsEverywhere(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	old, err := c.DescribeTopics(ctx, names)
	if err != nil {
		return err
	}
	defer c.ForgetTopics()
	if err := c.DeleteTopics(ctx, names); err != nil {
		return err
	}
	return c.retry(ctx, "delete topics", func() error {
		cluster, err := c.metadata(ctx, nil)
		if err != nil {
			return err
		}
		for _, addr := range brokerAddrs(cluster) {
			err = Worst(err, c.control.call(ctx, addr, requestTimeout, func(b *sarama.Broker) error {
				resp, err := getMetadata(b, metadataRequest(names))
				if err == nil && slices.ContainsFunc(resp.Topics, func(t *sarama.TopicMetadata) bool { return len(t.Partitions) > 0 && t.Uuid == old[t.Name].ID }) {
					return Refusal(sarama.ErrRequestTimedOut, "deletion of topics")
				}
				return err
			}))
		}
		return err
	})
}

// RecreateTopics is [Client.CreateTopics] for topics that may just have been deleted, and that nobody else is using.
//
// With ZooKeeper, the controller removes a topic first and its settings afterwards. A topic that is
// created in between loses its own, by the time that it has leaders. It is then made once more.
func (c *Client) RecreateTopics(ctx context.Context, specs []TopicSpec) error {
	// A cluster may also never say which settings are a topic's own.
	for redo := 2; ; redo-- {
		if err := c.CreateTopics(ctx, specs); err != nil || redo == 0 {
			return err
		}
		specs = slices.DeleteFunc(slices.Clone(specs), func(spec TopicSpec) bool { return len(spec.Configs) == 0 })
		made, err := c.TopicSpecs(ctx, topicNames(specs))
		if errors.Is(err, ErrNotAuthorized) {
			return nil
		}
		specs = slices.DeleteFunc(specs, func(spec TopicSpec) bool { return len(made[spec.Name].Configs) > 0 })
		if err != nil || len(specs) == 0 {
			return err
		}
		if err := c.DeleteTopicsEverywhere(ctx, topicNames(specs)); err != nil {
			return err
		}
	}
}

func topicNames(specs []TopicSpec) (names []string) {
	for _, spec := range specs {
		names = append(names, spec.Name)
	}
	return names
}
