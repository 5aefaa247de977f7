import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.catalog.Column;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.ScalarFunction;

/** Runs a query of nexmark.sql. */
public final class Nexmark {
    static JobClient start(StreamExecutionEnvironment env, Job job) throws Exception {
        StreamTableEnvironment tables = StreamTableEnvironment.create(env);
        // The first four are Nexmark's own settings.
        tables.getConfig().set("table.exec.mini-batch.enabled", "true").set("table.exec.mini-batch.allow-latency", "2s")
                .set("table.exec.mini-batch.size", "50000").set("table.optimizer.distinct-agg.split.enabled", "true")
                .set("table.exec.sink.upsert-materialize", "NONE").set("table.local-time-zone", "UTC");
        tables.createTemporarySystemFunction("count_c", CountC.class);
        tables.createTemporarySystemFunction("side_value", SideValue.class);
        String text = Files.readString(Path.of("bench/java/flink/nexmark.sql"))
                .replace("$TOPIC", job.source("events")).replace("$BROKER", job.broker()).replace("$GROUP", job.id());
        for (String statement : text.split(";\n")) {
            List<String> heading = List.of(statement.strip().lines().findFirst().orElse("").split(" "));
            if (statement.contains("CREATE ")) {
                tables.executeSql(statement);
            } else if (heading.contains(job.topology())) {
                Table result = tables.sqlQuery(statement);
                JobClient client = result.executeInsert(sink(job, result, heading.subList(2, heading.size()))).getJobClient().orElseThrow();
                while (!fetching() && !client.getJobStatus().get().isTerminalState()) {
                    Thread.sleep(10);
                }
                System.out.println("started");
                return client;
            }
        }
        throw new IllegalArgumentException("Flink has no topology " + job.topology());
    }

    private static boolean fetching() {
        return Thread.getAllStackTraces().keySet().stream().anyMatch(t -> t.getName().startsWith("Source Data Fetcher"));
    }

    private static TableDescriptor sink(Job job, Table result, List<String> key) {
        Schema.Builder schema = Schema.newBuilder();
        for (Column c : result.getResolvedSchema().getColumns()) {
            // By its name, which leaves out that it is an event time.
            var type = c.getDataType().getLogicalType().copy(!key.contains(c.getName()));
            schema.column(c.getName(), type.asSerializableString());
        }
        TableDescriptor.Builder sink = TableDescriptor.forConnector(key.isEmpty() ? "kafka" : "upsert-kafka");
        if (!key.isEmpty()) {
            schema.primaryKey(key);
            sink.option("key.format", "json");
        }
        return sink.schema(schema.build()).option("topic", job.output()).option("properties.bootstrap.servers", job.broker())
                .option("value.format", "json").option("value.json.encode.decimal-as-plain-number", "true")
                .option("sink.delivery-guarantee", "exactly-once").option("sink.transactional-id-prefix", job.id())
                .option("sink.transaction-naming-strategy", "POOLING").option("properties.transaction.timeout.ms", "300000")
                .option("properties.batch.size", "262144").option("properties.linger.ms", "100").option("properties.send.buffer.bytes", "-1").build();
    }

    public static final class CountC extends ScalarFunction {
        public long eval(@DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData text) {
            long n = 0;
            for (byte b : text.toBytes()) {
                n += b == 'c' ? 1 : 0;
            }
            return n;
        }
    }

    /** Stands for the lookup in q13's file, which Flink 2 has no connector for. */
    public static final class SideValue extends ScalarFunction {
        private static final List<String> ROWS = IntStream.range(0, 10_000).mapToObj(Integer::toString).toList();

        public String eval(Long key) {
            return ROWS.get(key.intValue());
        }
    }
}
