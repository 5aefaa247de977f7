package instance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/worker"
)

// transactionsTool comes with Kafka 3.0 and later. To abort with it a transaction that its
// coordinator still knows would split that, so find-hanging comes first.
const transactionsTool = "kafka-transactions.sh --bootstrap-server BROKER"

func heldRecords(p wire.Partition, h kafka.Hold) string {
	where := fmt.Sprintf("--topic %s --partition %d", p.Topic, p.Index)
	return fmt.Sprintf("%s cannot be read beyond offset %d of %d, where a transaction is open. It ends when its writer commits or times out. "+
		"If `%s find-hanging %s` lists it, it never will: end it with `%[4]s abort %[5]s --start-offset %[2]d`", p, h.Offset, h.High, transactionsTool, where)
}

func heldOffsets(t kafka.Trouble) string {
	return fmt.Sprintf("cannot %s: %v. If `%s find-hanging --topic __consumer_offsets` lists that transaction, it will never end by itself: "+
		"end it with `%[3]s abort --topic __consumer_offsets --partition PARTITION --start-offset OFFSET`, as listed", t.Operation, t.Err, transactionsTool)
}

func (in *Instance) awaited(w worker.Wait) string {
	const look = "look at the lag and the problems of the instances that run those tasks"
	if w.Table.Topic == "" {
		return fmt.Sprintf("task %s is paused until slower partitions of its input have caught up in event time; %s", w.Task, look)
	}
	var topics []string
	for _, input := range in.plan.Sub(w.Task.Sub).Inputs {
		for _, stage := range input.Upstream {
			for _, source := range stage.Sub.Inputs {
				if input.Topic == w.Table.Topic && stage.Has(source) && !source.Forward && !slices.Contains(topics, source.Topic) {
					topics = append(topics, source.Topic)
				}
			}
		}
	}
	return fmt.Sprintf("the lookups of task %s wait for their table, until the backlog of %s has come through to %s; %s", w.Task, strings.Join(topics, " and "), w.Table, look)
}
