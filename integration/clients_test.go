package integration

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"os/exec"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/internal/testing/kafkatest"
)

// client writes a record where some producer would, and returns once it is there.
type client func(*kgo.Record) error

// clients returns producers that each place keys in their own way. They learn of new partitions within a second.
func (r *rig) clients() []client {
	librdkafka := kgo.StickyKeyPartitioner(func(key []byte, n int) int { return int(crc32.ChecksumIEEE(key) % uint32(n)) })
	all := []client{r.sarama(), r.franz(kgo.StickyKeyPartitioner(nil)), r.franz(librdkafka), r.franz(kgo.RoundRobinPartitioner())}
	if kafkatest.Real() {
		all = append(all, r.java())
	}
	return all
}

// outdated returns a producer that never learns of more than n partitions.
func (r *rig) outdated(n int32) client {
	hash := kgo.StickyKeyPartitioner(nil).ForTopic("")
	return r.franz(kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
		return func(rec *kgo.Record, has int) int { return hash.Partition(rec, min(has, int(n))) }
	}))
}

func (r *rig) franz(placer kgo.Partitioner) client {
	c := kafkatest.NewClient(r.t, r.brokers, kgo.RecordPartitioner(placer), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.MetadataMaxAge(500*time.Millisecond))
	r.t.Cleanup(c.Close)
	return func(rec *kgo.Record) error { return c.ProduceSync(r.t.Context(), rec).FirstErr() }
}

func (r *rig) sarama() client {
	cfg := sarama.NewConfig()
	cfg.Producer.Return.Successes, cfg.Producer.RequiredAcks = true, sarama.WaitForAll
	cfg.Metadata.Full, cfg.Metadata.RefreshFrequency = false, 500*time.Millisecond
	cfg.Producer.Idempotent, cfg.Producer.Retry.Max, cfg.Net.MaxOpenRequests = true, 50, 1
	p, err := sarama.NewSyncProducer(r.brokers, cfg)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { assert.NoError(r.t, p.Close()) })
	return func(rec *kgo.Record) error {
		m := &sarama.ProducerMessage{Topic: rec.Topic, Key: sarama.ByteEncoder(rec.Key), Timestamp: rec.Timestamp}
		if rec.Value != nil {
			m.Value = sarama.ByteEncoder(rec.Value)
		}
		_, _, err := p.SendMessage(m)
		return err
	}
}

func (r *rig) java() client {
	jars, err := exec.Command("../scripts/kafka", "classpath").Output()
	require.NoError(r.t, err)
	cmd := exec.Command("java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"-cp", strings.TrimSpace(string(jars)), "testdata/Produce.java", strings.Join(r.brokers, ","))
	cmd.Stderr = r.t.Output()
	in, err := cmd.StdinPipe()
	require.NoError(r.t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(r.t, err)
	require.NoError(r.t, cmd.Start())
	r.t.Cleanup(func() {
		assert.NoError(r.t, in.Close())
		assert.NoError(r.t, cmd.Wait())
	})
	answers := bufio.NewReader(out)
	return func(rec *kgo.Record) error {
		if _, err := fmt.Fprintf(in, "%s %d %s %s\n", rec.Topic, rec.Timestamp.UnixMilli(), rec.Key, rec.Value); err != nil {
			return err
		}
		_, err := answers.ReadString('\n')
		return err
	}
}
