import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.functions.PatternProcessFunction;
import org.apache.flink.cep.functions.TimedOutPartialMatchHandler;
import org.apache.flink.cep.nfa.aftermatch.AfterMatchSkipStrategy;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.IterativeCondition;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;

/**
 * Runs a pattern and its records from each line of standard input through Flink's CEP operator, and prints a line of results for
 * each. patterns_test.go describes the lines.
 */
public final class Patterns {
    private static final int PER_JOB = 100;
    private static final long LAST_TICK = 120;
    private static final Map<Integer, List<String>> RESULTS = new ConcurrentHashMap<>();

    /** A record of one scenario, or of none if it only moves time. */
    public static final class Event {
        public int scenario, id, kind, n;
        public long time;

        public Event() {}

        Event(int scenario, int id, int kind, int n, long time) {
            this.scenario = scenario;
            this.id = id;
            this.kind = kind;
            this.n = n;
            this.time = time;
        }

        @Override public boolean equals(Object other) { return other instanceof Event e && e.id == id; }
        @Override public int hashCode() { return id; }
    }

    public static void main(String[] args) throws Exception {
        List<String> lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines().toList();
        for (int from = 0; from < lines.size(); from += PER_JOB) {
            run(lines, from, Math.min(from + PER_JOB, lines.size()));
        }
        for (int i = 0; i < lines.size(); i++) {
            System.out.println(String.join(" ", RESULTS.getOrDefault(i, List.of())));
        }
        System.exit(0);
    }

    private static void run(List<String> lines, int from, int to) throws Exception {
        List<Event> events = new ArrayList<>();
        for (long time = 1; time <= LAST_TICK; time++) {
            events.add(new Event(-1, 0, 0, 0, time));
        }
        for (int i = from; i < to; i++) {
            for (String record : lines.get(i).split("\\|")[2].split(";")) {
                String[] f = record.split(" ");
                events.add(new Event(i, Integer.parseInt(f[0]), Integer.parseInt(f[1]), Integer.parseInt(f[2]), Long.parseLong(f[3])));
            }
        }
        events.sort(Comparator.comparingLong(e -> e.time));

        Configuration options = new Configuration();
        for (String address : List.of("rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host")) {
            options.setString(address, "127.0.0.1");
        }
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(1, options);
        DataStream<Event> all = env.fromData(events)
                .assignTimestampsAndWatermarks(WatermarkStrategy.<Event>forGenerator(context -> new Ticks()).withTimestampAssigner((e, old) -> e.time));
        for (int i = from; i < to; i++) {
            int scenario = i;
            var own = DataStreamUtils.reinterpretAsKeyedStream(all.filter(e -> e.scenario == scenario), e -> e.scenario, Types.INT);
            CEP.pattern(own, pattern(lines.get(i))).inEventTime().process(new Collect(scenario), Types.STRING).sinkTo(new DiscardingSink<>());
        }
        env.execute();
    }

    private static Pattern<Event, Event> pattern(String line) {
        String[] parts = line.split("\\|"), head = parts[0].split(" "), steps = parts[1].split(";");
        AfterMatchSkipStrategy skip = switch (head[1]) {
            case "ToNext" -> AfterMatchSkipStrategy.skipToNext();
            case "PastLast" -> AfterMatchSkipStrategy.skipPastLastEvent();
            case "ToFirst" -> AfterMatchSkipStrategy.skipToFirst("s" + head[2]);
            case "ToLast" -> AfterMatchSkipStrategy.skipToLast("s" + head[2]);
            default -> AfterMatchSkipStrategy.noSkip();
        };
        Pattern<Event, Event> p = Pattern.begin("s0", skip);
        for (int i = 0; i < steps.length; i++) {
            String[] f = steps[i].split(" ");
            String name = "s" + i;
            p = i == 0 ? p : switch (f[0]) {
                case "Next" -> p.next(name);
                case "FollowedBy" -> p.followedBy(name);
                case "FollowedByAny" -> p.followedByAny(name);
                case "NotNext" -> p.notNext(name);
                default -> p.notFollowedBy(name);
            };
            p = p.where(new Condition(Integer.parseInt(f[1]), f[2], steps.length));
            int least = Integer.parseInt(f[3]), most = Integer.parseInt(f[4]);
            if (most < 0) {
                p = least == 1 ? p.oneOrMore() : p.timesOrMore(least);
            } else if (most > 1) {
                p = least == most ? p.times(least) : p.times(least, most);
            }
            p = Boolean.parseBoolean(f[5]) ? p.optional() : p;
            p = Boolean.parseBoolean(f[6]) ? p.consecutive() : p;
        }
        return head[0].equals("0") ? p : p.within(Duration.ofMillis(Long.parseLong(head[0])));
    }

    private static final class Condition extends IterativeCondition<Event> {
        private final int takes, steps;
        private final String test;

        Condition(int takes, String test, int steps) {
            this.takes = takes;
            this.test = test;
            this.steps = steps;
        }

        @Override
        public boolean filter(Event e, Context<Event> context) throws Exception {
            if ((takes >> e.kind & 1) == 0 || test.isEmpty()) {
                return (takes >> e.kind & 1) != 0;
            }
            List<Event> before = new ArrayList<>();
            for (int i = 0; i < steps; i++) {
                context.getEventsForPattern("s" + i).forEach(before::add);
            }
            return test.equals("even") ? (e.n + before.size()) % 2 == 0 : before.isEmpty() || e.n >= before.get(before.size() - 1).n;
        }
    }

    private static final class Ticks implements WatermarkGenerator<Event>, Serializable {
        @Override public void onEvent(Event e, long time, WatermarkOutput out) { out.emitWatermark(new Watermark(time - 1)); }
        @Override public void onPeriodicEmit(WatermarkOutput out) {}
    }

    private static final class Collect extends PatternProcessFunction<Event, String> implements TimedOutPartialMatchHandler<Event> {
        private final int scenario;

        Collect(int scenario) {
            this.scenario = scenario;
        }

        @Override public void processMatch(Map<String, List<Event>> match, Context context, Collector<String> out) { add("", match); }
        @Override public void processTimedOutMatch(Map<String, List<Event>> match, Context context) { add("!", match); }

        private void add(String mark, Map<String, List<Event>> match) {
            List<String> taken = new ArrayList<>();
            new TreeMap<>(match).forEach((step, events) -> events.forEach(e -> taken.add(step + ":" + e.id)));
            RESULTS.computeIfAbsent(scenario, s -> new ArrayList<>()).add(mark + String.join(",", taken));
        }
    }
}
