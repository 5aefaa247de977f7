import com.fasterxml.jackson.annotation.JsonPropertyOrder;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.TimeWindows;

/** The twins of bench/internal/contender/topologies.go. Keys and values stay bytes unless they are parsed. */
final class Topologies {
    static final Duration LONG = Duration.ofHours(24);
    static final byte[] NOTHING = {};
    private static final Duration MINUTE = Duration.ofMinutes(1);

    public static final class Click {
        long id, time, cost;
        String ad, page;

        public void setId(long v) { id = v; }
        public void setAd(String v) { ad = v; }
        public void setTime(long v) { time = v; }
        public void setPage(String v) { page = v; }
        public void setCost(long v) { cost = v; }
    }

    public record Charge(String ad, String page, long charge) {}

    @JsonPropertyOrder({"clicks", "cost", "pages"})
    public static final class Visitor {
        private long clicks, cost;
        private List<String> pages = new ArrayList<>();

        public long getClicks() { return clicks; }
        public long getCost() { return cost; }
        public List<String> getPages() { return pages; }
        public void setClicks(long v) { clicks = v; }
        public void setCost(long v) { cost = v; }
        public void setPages(List<String> v) { pages = v; }

        Visitor add(Click click) {
            if (pages.size() == 5) {
                pages.remove(0);
            }
            pages.add(click.page);
            clicks++;
            cost += click.cost;
            return this;
        }
    }

    static StreamsBuilder of(Job job) {
        StreamsBuilder b = new StreamsBuilder();
        String clicks = job.source("clicks"), out = job.output();
        switch (job.topology()) {
            case "copy" -> raw(b, clicks).filter((key, value) -> Job.keeps(key)).to(out);
            case "map" -> parsed(b, clicks).mapValues(c -> new Charge(c.ad, c.page, 2 * c.cost)).to(out, Produced.valueSerde(Json.of(Charge.class)));
            case "count" -> checked(b, clicks).groupByKey().count().toStream().to(out);
            case "profile" -> parsed(b, clicks).filter((key, c) -> c.cost >= 0).groupByKey()
                    .aggregate(Visitor::new, (key, c, v) -> v.add(c), Materialized.with(Serdes.ByteArray(), Json.of(Visitor.class)))
                    .toStream().to(out, Produced.valueSerde(Json.of(Visitor.class)));
            case "history" -> checked(b, clicks).groupByKey().aggregate(() -> new byte[8 + 10 * 100], Topologies::remember)
                    .toStream().mapValues(row -> Arrays.copyOf(row, 8)).to(out);
            case "tumbling" -> count(checked(b, clicks), TimeWindows.ofSizeWithNoGrace(MINUTE), out);
            case "hopping" -> count(checked(b, clicks), TimeWindows.ofSizeWithNoGrace(MINUTE).advanceBy(Duration.ofSeconds(10)), out);
            case "session" -> checked(b, clicks).groupByKey()
                    .windowedBy(SessionWindows.ofInactivityGapAndGrace(Duration.ofSeconds(3), Duration.ofSeconds(1))).count().toStream().to(out);
            case "rekey" -> count(
                    parsed(b, clicks).map((key, click) -> KeyValue.pair(click.ad.getBytes(StandardCharsets.UTF_8), NOTHING)),
                    TimeWindows.ofSizeAndGrace(MINUTE, LONG), out);
            case "table-join" -> raw(b, clicks).join(b.<byte[], byte[]>table(job.source("table")), Topologies::concat).to(out);
            case "stream-join" -> raw(b, job.source("left"))
                    .join(raw(b, job.source("right")), Topologies::concat, JoinWindows.ofTimeDifferenceWithNoGrace(Duration.ofSeconds(5))).to(out);
            default -> throw new IllegalArgumentException("Kafka Streams has no topology " + job.topology());
        }
        return b;
    }

    private static KStream<byte[], byte[]> raw(StreamsBuilder b, String topic) {
        return b.stream(topic, Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()));
    }

    private static KStream<byte[], Click> parsed(StreamsBuilder b, String topic) {
        return b.stream(topic, Consumed.with(Serdes.ByteArray(), Json.of(Click.class)));
    }

    private static KStream<byte[], byte[]> checked(StreamsBuilder b, String topic) {
        return raw(b, topic).filter((key, click) -> click[0] == '{');
    }

    /** The old row may be the cache's own, so it is copied. */
    private static byte[] remember(byte[] key, byte[] click, byte[] old) {
        ByteBuffer history = ByteBuffer.wrap(old.clone());
        long n = history.getLong(0);
        return history.put(8 + (int) (n % 10) * 100, click, 0, Math.min(click.length, 100)).putLong(0, n + 1).array();
    }

    private static void count(KStream<byte[], byte[]> stream, TimeWindows windows, String out) {
        stream.groupByKey(Grouped.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .windowedBy(windows).count().toStream().to(out);
    }

    private static byte[] concat(byte[] left, byte[] right) {
        byte[] both = Arrays.copyOf(left, left.length + right.length);
        System.arraycopy(right, 0, both, left.length, right.length);
        return both;
    }
}
