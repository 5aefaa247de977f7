import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.processor.StateRestoreListener;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;

/** The Kafka Streams contender. A system property streams.NAME overrides the tuned setting NAME. */
public final class Streams {
    public static void main(String[] args) {
        Job.serve(Streams::start);
    }

    private static AutoCloseable start(Job job) {
        Properties settings = settings(job);
        KafkaStreams streams = new KafkaStreams(Topologies.of(job).build(settings), settings);
        RestoreClock clock = new RestoreClock();
        streams.setGlobalStateRestoreListener(clock);
        streams.setUncaughtExceptionHandler(cause -> {
            Job.fail(cause);
            return null;
        });
        streams.setStateListener((state, before) -> {
            if (state == KafkaStreams.State.RUNNING) {
                System.out.println("started");
                System.out.println("restored " + clock.nanos());
            }
        });
        streams.start();
        return () -> streams.close(CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP));
    }

    private static Properties settings(Job job) {
        Properties s = new Properties();
        s.put("bootstrap.servers", job.broker());
        s.put("application.id", job.id());
        s.put("state.dir", job.stateDir());
        s.put("processing.guarantee", "exactly_once_v2");
        s.put("default.key.serde", Serdes.ByteArraySerde.class);
        s.put("default.value.serde", Serdes.ByteArraySerde.class);
        if (job.commitMillis() == 0) {
            // Without this, a restart after kill -9 would wait 45 s for the old session to end.
            s.put("group.instance.id", "only");
            return s;
        }
        s.put("commit.interval.ms", job.commitMillis());
        s.put("statestore.cache.max.bytes", 64 << 20);
        s.put("topology.optimization", "all");
        s.put("enable.metrics.push", false);
        s.put("rocksdb.config.setter", RoomyRocksDB.class);
        s.put("producer.batch.size", 256 << 10);
        s.put("producer.transaction.timeout.ms", 60_000);
        s.put("consumer.max.poll.records", 5000);
        // A long wait for an empty repartition topic would hold up the fetches of the others.
        s.put("consumer.fetch.max.wait.ms", 20);
        // Above a poll's size, so that partitions are not paused and resumed at every poll.
        s.put("buffered.records.per.partition", 20_000);
        s.put("receive.buffer.bytes", -1);
        s.put("send.buffer.bytes", -1);
        s.putAll(Job.overrides("streams."));
        return s;
    }

    /** Gives RocksDB a larger block cache than Kafka Streams does. Bloom filters and no compression are its defaults. */
    public static final class RoomyRocksDB implements RocksDBConfigSetter {
        private static final Cache BLOCKS = new LRUCache(Long.getLong("blockCache", 256) << 20);

        @Override
        public void setConfig(String store, Options options, Map<String, Object> settings) {
            options.setTableFormatConfig(((BlockBasedTableConfig) options.tableFormatConfig()).setBlockCache(BLOCKS));
            // A read of a missing key then skips the memtable's skip list.
            options.setMemtablePrefixBloomSizeRatio(0.05);
            options.setMemtableWholeKeyFiltering(true);
        }

        @Override
        public void close(String store, Options options) {}
    }

    /** Times restores from the start of the first to the end of the last. */
    private static final class RestoreClock implements StateRestoreListener {
        private long first;
        private long last;

        synchronized long nanos() {
            return last - first;
        }

        @Override
        public synchronized void onRestoreStart(TopicPartition partition, String store, long from, long until) {
            if (first == 0) {
                first = last = System.nanoTime();
            }
        }

        @Override
        public void onBatchRestored(TopicPartition partition, String store, long offset, long records) {}

        @Override
        public synchronized void onRestoreEnd(TopicPartition partition, String store, long records) {
            last = System.nanoTime();
        }
    }
}
