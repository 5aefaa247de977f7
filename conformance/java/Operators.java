import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Branched;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KGroupedTable;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.SlidingWindows;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.ValueJoiner;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.kstream.WindowedSerdes;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.state.Stores;

/** The topologies under comparison, from the topics "l" and "r" to "out". Each has a twin in Go. */
record Operators(StreamsBuilder b, long size, long step, long grace, boolean rekey) {
    private static final ValueJoiner<String, String, String> PAIR = (l, r) -> text(l) + "+" + text(r);

    void add(String name) {
        boolean last = name.endsWith("-final");
        switch (name) {
            case "filter" -> left().filter((k, v) -> keeps(v)).to("out");
            case "map" -> left().map((k, v) -> KeyValue.pair(letter(v), k)).to("out");
            case "map-values" -> left().mapValues(PAIR::apply).to("out");
            case "flat-map" -> left().flatMap((k, v) -> copies(v).stream().map(c -> KeyValue.pair(c, k)).toList()).to("out");
            case "flat-map-values" -> left().flatMapValues(v -> copies(v)).to("out");
            case "select-key" -> left().selectKey((k, v) -> letter(v)).to("out");
            case "peek" -> left().peek((k, v) -> { }).to("out");
            case "branch" -> left().split()
                    .branch((k, v) -> keeps(v), Branched.withConsumer(s -> s.to("out")))
                    .defaultBranch(Branched.withConsumer(s -> s.mapValues(PAIR::apply).to("out")));
            case "merge" -> left().merge(right()).to("out");
            case "repartition" -> left().repartition().to("out");

            case "count" -> counts(left().groupByKey().count());
            case "reduce" -> changes(left().groupByKey().reduce(Operators::append));
            case "aggregate" -> changes(left().groupByKey().aggregate(() -> "0", (k, v, a) -> append(a, v)));
            case "cogroup" -> changes(left().groupByKey().<String>cogroup((k, v, a) -> append(a, v))
                    .cogroup(right().groupByKey(), (k, v, a) -> v + a).aggregate(() -> "0"));

            case "tumbling", "tumbling-final" -> timeWindows(size, last);
            case "hopping", "hopping-final" -> timeWindows(Math.min(step + 1, size), last);
            case "sliding", "sliding-final" -> windows(grouped()
                    .windowedBy(SlidingWindows.ofTimeDifferenceAndGrace(ms(size), ms(grace)))
                    .aggregate(() -> null, (k, v, a) -> union(a, v), retained()), timeKeys(), last);
            case "session", "session-final" -> windows(grouped()
                    .windowedBy(SessionWindows.ofInactivityGapAndGrace(ms(size), ms(grace)))
                    .aggregate(() -> null, (k, v, a) -> union(a, text(v)), (k, x, y) -> union(x, y), retained()),
                    WindowedSerdes.sessionWindowedSerdeFrom(String.class), last);
            case "suppress" -> changes(table("l").suppress(Suppressed.untilTimeLimit(ms(size), Suppressed.BufferConfig.unbounded())));

            case "table" -> changes(table("l"));
            case "to-table" -> changes(left().toTable());
            case "table-filter" -> changes(table("l").filter((k, v) -> keeps(v)));
            case "table-map-values" -> changes(table("l").mapValues(PAIR::apply));
            case "regroup-count" -> counts(regrouped().count());
            case "regroup-reduce" -> changes(regrouped().reduce(Operators::union, Operators::without));
            case "regroup-aggregate" -> changes(regrouped().aggregate(() -> "0", (k, v, a) -> union(a, v), (k, v, a) -> without(a, v)));
            case "versioned" -> changes(versioned("l").leftJoin(table("r"), PAIR));

            case "stream-stream-inner" -> left().join(right(), PAIR, within()).to("out");
            case "stream-stream-left" -> left().leftJoin(right(), PAIR, within()).to("out");
            case "stream-stream-outer" -> left().outerJoin(right(), PAIR, within()).to("out");
            case "stream-table-inner" -> left().join(table("r"), PAIR).to("out");
            case "stream-table-left" -> left().leftJoin(table("r"), PAIR).to("out");
            case "as-of-inner" -> left().join(versioned("r"), PAIR).to("out");
            case "as-of-left" -> left().leftJoin(versioned("r"), PAIR).to("out");
            case "global-inner" -> left().join(b.<String, String>globalTable("r"), (k, v) -> letter(v), PAIR).to("out");
            case "global-left" -> left().leftJoin(b.<String, String>globalTable("r"), (k, v) -> letter(v), PAIR).to("out");
            case "table-table-inner" -> changes(table("l").join(table("r"), PAIR));
            case "table-table-left" -> changes(table("l").leftJoin(table("r"), PAIR));
            case "table-table-outer" -> changes(table("l").outerJoin(table("r"), PAIR));
            case "foreign-key-inner" -> changes(table("l").join(table("r"), (String v) -> letter(v), PAIR));
            case "foreign-key-left" -> changes(table("l").leftJoin(table("r"), (String v) -> letter(v), PAIR));
            default -> throw new IllegalArgumentException("no operator " + name);
        }
    }

    private KStream<String, String> left() {
        KStream<String, String> s = b.stream("l");
        return rekey ? s.selectKey((k, v) -> letter(v)) : s;
    }

    private KStream<String, String> right() {
        return b.stream("r");
    }

    private KGroupedStream<String, String> grouped() {
        return left().groupByKey();
    }

    private KTable<String, String> table(String topic) {
        return b.table(topic);
    }

    private KTable<String, String> versioned(String topic) {
        return b.table(topic, Materialized.<String, String>as(Stores.persistentVersionedKeyValueStore("versions", ms(grace))));
    }

    private KGroupedTable<String, String> regrouped() {
        return table("l").groupBy((k, v) -> KeyValue.pair(letter(v), v));
    }

    private JoinWindows within() {
        return JoinWindows.ofTimeDifferenceAndGrace(ms(size), ms(grace)).after(ms(step));
    }

    private void timeWindows(long advance, boolean last) {
        windows(grouped().windowedBy(TimeWindows.ofSizeAndGrace(ms(size), ms(grace)).advanceBy(ms(advance)))
                .aggregate(() -> null, (k, v, a) -> union(a, text(v)), retained()), timeKeys(), last);
    }

    private Serde<Windowed<String>> timeKeys() {
        return WindowedSerdes.timeWindowedSerdeFrom(String.class, size);
    }

    /** With the default retention, a store can hide a window that is still open. */
    private static <S extends StateStore> Materialized<String, String, S> retained() {
        return Materialized.<String, String, S>as("windows")
                .withKeySerde(Serdes.String()).withValueSerde(Serdes.String()).withRetention(Duration.ofHours(1));
    }

    private static void windows(KTable<Windowed<String>, String> t, Serde<Windowed<String>> keys, boolean last) {
        if (last) {
            t = t.suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()));
        }
        t.toStream().to("out", Produced.with(keys, Serdes.String()));
    }

    private static void changes(KTable<String, String> t) {
        t.toStream().to("out");
    }

    private static void counts(KTable<String, Long> t) {
        t.toStream().to("out", Produced.with(Serdes.String(), Serdes.Long()));
    }

    private static Duration ms(long n) {
        return Duration.ofMillis(n);
    }

    private static String text(String v) {
        return v == null ? "-" : v;
    }

    private static String letter(String v) {
        return v == null || v.startsWith("z") ? null : v.substring(0, 1);
    }

    private static boolean keeps(String v) {
        return v == null || !v.startsWith("a");
    }

    private static List<String> copies(String v) {
        return keeps(v) ? List.of(text(v), text(v) + "'") : List.of();
    }

    private static String append(String all, String v) {
        return v.startsWith("c") ? null : all + v;
    }

    private static List<String> members(String set) {
        return new ArrayList<>(set == null ? List.of() : List.of(set.split(",")));
    }

    private static String union(String x, String y) {
        List<String> all = members(x);
        all.addAll(members(y));
        Collections.sort(all);
        return String.join(",", all);
    }

    private static String without(String set, String v) {
        List<String> all = members(set);
        all.remove(v);
        return all.isEmpty() ? null : String.join(",", all);
    }
}
