import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.Properties;
import java.util.StringJoiner;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.TopologyConfig;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;

/**
 * Runs scenarios through TopologyTestDriver. The argument is a directory for state.
 *
 * <p>Each line of input is "operator size step grace rekey topic:key:value:time...", where an empty
 * key or value is a null. It is answered by a line of "cause:key:value:time...", where cause is the
 * index of the input that was being handled, and keys and values are in hexadecimal.
 */
public final class Scenarios {
    public static void main(String[] args) throws IOException {
        Properties settings = new Properties();
        settings.put(StreamsConfig.APPLICATION_ID_CONFIG, "conformance");
        settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, "127.0.0.1:1");
        settings.put(StreamsConfig.STATE_DIR_CONFIG, args[0]);
        settings.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        settings.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0);
        settings.put(StreamsConfig.DSL_STORE_SUPPLIERS_CLASS_CONFIG, BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class);
        // Otherwise unmatched records wait for the wall clock.
        settings.put(StreamsConfig.InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_OUTER_JOIN_SPURIOUS_RESULTS_FIX, 0L);
        TopologyConfig config = new TopologyConfig(new StreamsConfig(settings));

        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            System.out.println(run(line.split(" "), config, settings));
        }
    }

    private static String run(String[] words, TopologyConfig config, Properties settings) {
        StreamsBuilder builder = new StreamsBuilder(config);
        new Operators(builder, Long.parseLong(words[1]), Long.parseLong(words[2]), Long.parseLong(words[3]),
                Boolean.parseBoolean(words[4])).add(words[0]);
        StringJoiner answer = new StringJoiner(" ");
        try (TopologyTestDriver driver = new TopologyTestDriver(builder.build(), settings)) {
            var out = driver.createOutputTopic("out", new ByteArrayDeserializer(), new ByteArrayDeserializer());
            StringSerializer text = new StringSerializer();
            for (int cause = 0; cause + 5 < words.length; cause++) {
                String[] r = words[cause + 5].split(":");
                driver.createInputTopic(r[0], text, text).pipeInput(orNull(r[1]), orNull(r[2]), Long.parseLong(r[3]));
                for (var o : out.readRecordsToList()) {
                    answer.add(cause + ":" + hex(o.key()) + ":" + hex(o.value()) + ":" + o.timestamp());
                }
            }
        }
        return answer.toString();
    }

    private static String orNull(String s) {
        return s.isEmpty() ? null : s;
    }

    private static String hex(byte[] b) {
        return b == null ? "" : HexFormat.of().formatHex(b);
    }
}
