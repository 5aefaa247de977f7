package topics

import (
	"context"
	"fmt"

	"github.com/kappa/kappa/internal/kafka"
)

// Compacted returns the settings of a changelog or a control topic.
func (s Settings) Compacted(name string, partitions int32) kafka.TopicSpec {
	return s.spec(name, partitions, "compact")
}

// Repartition returns the settings of a repartition topic.
func (s Settings) Repartition(name string, partitions int32) kafka.TopicSpec {
	return s.spec(name, partitions, "delete")
}

// EnsureCompacted creates a topic of positions unless it exists. Its error continues a sentence about who needs it.
func EnsureCompacted(ctx context.Context, client *kafka.Client, spec kafka.TopicSpec) error {
	infos, err := client.DescribeTopics(ctx, []string{spec.Name})
	info, exists := infos[spec.Name]
	if policy, known := info.Configs[cleanupPolicy]; known && policy != "compact" {
		err = fmt.Errorf("its cleanup.policy is %s, so what it holds would expire", policy)
	} else if err == nil && !exists {
		err = client.CreateTopics(ctx, []kafka.TopicSpec{spec})
	}
	if err != nil {
		return fmt.Errorf("needs the topic %s (1 partition, cleanup.policy=compact), which can also be made beforehand: %w", spec.Name, err)
	}
	return nil
}
