import java.nio.charset.StandardCharsets;
import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** The Flink contender: a parallelism of one, in this process. A system property flink.NAME sets the option NAME. */
public final class Flink {
    private static final TypeInformation<byte[]> BYTES = TypeInformation.of(byte[].class);

    public static void main(String[] args) {
        Job.serve(Flink::start);
    }

    private static AutoCloseable start(Job job) throws Exception {
        Configuration options = new Configuration();
        options.setString("pipeline.object-reuse", "true");
        options.setString("restart-strategy.type", "none");
        options.setString("execution.checkpointing.dir", "file://" + job.stateDir() + "/checkpoints");
        options.setString("execution.checkpointing.incremental", "true");
        options.setString("state.backend.rocksdb.localdir", job.stateDir() + "/rocksdb");
        options.setString("state.backend.rocksdb.use-bloom-filter", "true");
        options.setString("state.backend.rocksdb.timer-service.factory", "HEAP");
        options.setString("taskmanager.memory.managed.size", "512m");
        options.setString("io.tmp.dirs", job.stateDir());
        options.setString("rest.bind-address", "127.0.0.1");
        options.setString("jobmanager.bind-host", "127.0.0.1");
        options.setString("taskmanager.bind-host", "127.0.0.1");
        Job.overrides("flink.").forEach(options::setString);
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(1, options);
        env.enableCheckpointing(job.commitMillis());

        JobClient client = job.topology().equals("pattern") ? pattern(env, job) : Nexmark.start(env, job);
        var ended = client.getJobExecutionResult();
        var watch = ended.whenComplete((result, cause) -> Job.fail(cause));
        return () -> {
            watch.cancel(false);
            client.cancel().get();
            ended.handle((result, cause) -> result).get();
        };
    }

    private static JobClient pattern(StreamExecutionEnvironment env, Job job) throws Exception {
        // With one instance there is nothing to shuffle, and keyBy would serialize every record.
        var clicks = DataStreamUtils.reinterpretAsKeyedStream(env.fromSource(source(job), WatermarkStrategy.forMonotonousTimestamps(), "clicks"), r -> r.f0, Types.STRING);
        var rising = Pattern.<Tuple2<String, byte[]>>begin("low").where(endsIn('0', '2')).followedBy("middle").where(endsIn('3', '5'))
                .followedBy("high").where(endsIn('6', '9')).within(Duration.ofSeconds(5));
        CEP.pattern(clicks, rising).select(match -> {
            Tuple2<String, byte[]> last = match.get("high").get(0);
            return Tuple2.of(last.f0.getBytes(StandardCharsets.UTF_8), last.f1);
        }, Types.TUPLE(BYTES, BYTES)).sinkTo(sink(job));
        return env.executeAsync(job.id());
    }

    private static SimpleCondition<Tuple2<String, byte[]>> endsIn(char low, char high) {
        return SimpleCondition.of(click -> click.f1[click.f1.length - 2] >= low && click.f1[click.f1.length - 2] <= high);
    }

    private static KafkaSource<Tuple2<String, byte[]>> source(Job job) {
        return KafkaSource.<Tuple2<String, byte[]>>builder()
                .setBootstrapServers(job.broker()).setGroupId(job.id()).setTopics(job.source("clicks")).setDeserializer(new Reader())
                .setProperty("isolation.level", "read_committed")
                .setProperty("max.poll.records", "5000")
                .setProperty("receive.buffer.bytes", "-1")
                .build();
    }

    private static KafkaSink<Tuple2<byte[], byte[]>> sink(Job job) {
        KafkaRecordSerializationSchema<Tuple2<byte[], byte[]>> writer = KafkaRecordSerializationSchema.<Tuple2<byte[], byte[]>>builder()
                .setTopic(job.output()).setKeySerializationSchema(new Field(0)).setValueSerializationSchema(new Field(1)).build();
        return KafkaSink.<Tuple2<byte[], byte[]>>builder()
                .setBootstrapServers(job.broker()).setRecordSerializer(writer)
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(job.id()).setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
                .setProperty("transaction.timeout.ms", "60000")
                .setProperty("batch.size", "262144")
                .setProperty("linger.ms", "100")
                .setProperty("send.buffer.bytes", "-1")
                .build();
    }

    private record Field(int index) implements SerializationSchema<Tuple2<byte[], byte[]>> {
        @Override public byte[] serialize(Tuple2<byte[], byte[]> pair) { return pair.getField(index); }
    }

    private static final class Reader implements KafkaRecordDeserializationSchema<Tuple2<String, byte[]>> {
        @Override
        public void open(DeserializationSchema.InitializationContext context) {
            System.out.println("started");
        }

        @Override
        public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Tuple2<String, byte[]>> out) {
            out.collect(Tuple2.of(new String(record.key(), StandardCharsets.UTF_8), record.value()));
        }

        @Override
        public TypeInformation<Tuple2<String, byte[]>> getProducedType() {
            return Types.TUPLE(Types.STRING, BYTES);
        }
    }
}
