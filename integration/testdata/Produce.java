import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends each line "TOPIC TIMESTAMP KEY [VALUE]" as Java's producer places it, and answers once it is written. */
public class Produce {
    public static void main(String[] args) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", args[0], "linger.ms", 0, "metadata.max.age.ms", 500);
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
                var in = new BufferedReader(new InputStreamReader(System.in))) {
            for (String line; (line = in.readLine()) != null; ) {
                String[] f = line.split(" ");
                producer.send(new ProducerRecord<>(f[0], null, Long.valueOf(f[1]), f[2], f.length > 3 ? f[3] : null)).get();
                System.out.println("written");
            }
        }
    }
}
