import java.io.IOException;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.kstream.WindowedSerdes;

/**
 * A Kafka Streams application that counts a topic by key, by minute and by session, and describes
 * kappa's counts of the same. It runs until its standard input ends.
 *
 * <p>The arguments are the brokers, the prefix of the topics and a directory for state.
 */
public final class Exchange {
    private static final Duration MINUTE = Duration.ofMinutes(1);

    public static void main(String[] args) throws IOException {
        String prefix = args[1];
        Properties settings = new Properties();
        settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, args[0]);
        settings.put(StreamsConfig.APPLICATION_ID_CONFIG, prefix + "-streams");
        settings.put(StreamsConfig.STATE_DIR_CONFIG, args[2]);
        settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
        settings.put(StreamsConfig.producerPrefix("transaction.timeout.ms"), 60_000);
        settings.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        settings.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);

        Serde<Windowed<String>> minutes = WindowedSerdes.timeWindowedSerdeFrom(String.class, MINUTE.toMillis());
        Serde<Windowed<String>> sessions = WindowedSerdes.sessionWindowedSerdeFrom(String.class);
        StreamsBuilder b = new StreamsBuilder();
        KGroupedStream<String, String> in = b.<String, String>stream(prefix + "-in").groupByKey();
        in.count().toStream().to(prefix + "-java-keys", Produced.with(Serdes.String(), Serdes.Long()));
        in.windowedBy(TimeWindows.ofSizeWithNoGrace(MINUTE)).count().toStream()
                .to(prefix + "-java-minutes", Produced.with(minutes, Serdes.Long()));
        in.windowedBy(SessionWindows.ofInactivityGapWithNoGrace(MINUTE)).count().toStream()
                .to(prefix + "-java-sessions", Produced.with(sessions, Serdes.Long()));

        b.stream(prefix + "-kappa-keys", Consumed.with(Serdes.String(), Serdes.Long()))
                .map((k, n) -> KeyValue.pair("keys " + k, n.toString())).to(prefix + "-java-read");
        describe(b, prefix, "minutes", minutes);
        describe(b, prefix, "sessions", sessions);

        try (KafkaStreams streams = new KafkaStreams(b.build(), settings)) {
            streams.start();
            System.in.readAllBytes();
        }
    }

    private static void describe(StreamsBuilder b, String prefix, String kind, Serde<Windowed<String>> keys) {
        b.stream(prefix + "-kappa-" + kind, Consumed.with(keys, Serdes.Long()))
                .map((k, n) -> KeyValue.pair(kind + " " + k.key() + " " + k.window().start() + " " + k.window().end(),
                        n == null ? null : n.toString()))
                .to(prefix + "-java-read");
    }
}
