// Package jvm compiles the contenders in bench/java, and says how to start them.
package jvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kappa/kappa/bench/internal/child"
)

// The environment variables that choose Kafka Streams' java, and add options to every tuned JVM.
const (
	streamsJava = "KAPPA_BENCH_JAVA"
	moreOptions = "KAPPA_BENCH_JAVA_OPTIONS"
)

// Builder makes commands, compiling each contender once. The working directory must be the checkout's root.
type Builder struct {
	// Dir takes the classes, and the JVMs' temporary files.
	Dir        string
	classpaths map[string]string
}

// tuned returns the options of a JVM whose throughput is measured, for a heap of so many MiB.
func tuned(heap int) []string {
	return append([]string{
		"-XX:+UseParallelGC", fmt.Sprintf("-Xms%dm", heap), fmt.Sprintf("-Xmx%dm", heap), fmt.Sprintf("-Xmn%dm", min(heap/2, 1024)),
		"-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages",
		// A compiler thread that ended could not be told from the rest of the process.
		"-XX:-UseDynamicNumberOfCompilerThreads",
	}, strings.Fields(os.Getenv(moreOptions))...)
}

// Peer is a contender and its settings.
type Peer struct {
	Name string
	// Flink says that it is not Kafka Streams.
	Flink bool
	// Heap is in MiB, or 0 for a JVM on its defaults.
	Heap       int
	Properties []string
}

// The peers.
var (
	Untuned       = Peer{Name: "Kafka Streams"}
	Stateless     = Peer{Name: "Kafka Streams", Heap: 2048}
	RocksDB       = Peer{Name: "Kafka Streams on RocksDB", Heap: 2048}
	InMemory      = Peer{Name: "Kafka Streams in memory", Heap: 4096, Properties: []string{"streams.dsl.store.suppliers.class=org.apache.kafka.streams.state.BuiltInDslStoreSuppliers$InMemoryDslStoreSuppliers"}}
	Transactional = Peer{Name: "Kafka Streams with transactional stores", Heap: 2048, Properties: []string{"streams.enable.transactional.statestores=true"}}
	// Small has about the memory that kappa may use.
	Small        = Peer{Name: "Kafka Streams on RocksDB", Heap: 256, Properties: []string{"blockCache=96"}}
	FlinkHeap    = Peer{Name: "Flink on the heap", Flink: true, Heap: 5120, Properties: []string{"flink.state.backend.type=hashmap"}}
	FlinkRocksDB = Peer{Name: "Flink on RocksDB", Flink: true, Heap: 2048, Properties: []string{"flink.state.backend.type=rocksdb"}}
)

// Command returns the one that starts a peer.
func (b *Builder) Command(ctx context.Context, p Peer) (child.Command, error) {
	var options []string
	if p.Heap > 0 {
		options = tuned(p.Heap)
	}
	for _, property := range p.Properties {
		options = append(options, "-D"+property)
	}
	if !p.Flink {
		classpath, err := b.compile(ctx, "streams", "scripts/kafka")
		return b.command(p.Name, cmp.Or(os.Getenv(streamsJava), "java"), options, classpath, "Streams"), err
	}
	options = append(options, "--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.base/java.util=ALL-UNNAMED")
	classpath, err := b.compile(ctx, "flink", "scripts/flink")
	return b.command(p.Name, "java", options, classpath, "Flink"), err
}

func (b *Builder) command(name, java string, options []string, classpath, class string) child.Command {
	return child.Command{Name: name, JVM: true, Args: slices.Concat([]string{java}, options, []string{
		"-Djava.io.tmpdir=" + b.Dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classpath, class,
	})}
}

// compile returns the class path of a directory's sources, and of the jars that a script provides.
func (b *Builder) compile(ctx context.Context, dir, script string) (string, error) {
	if classpath, done := b.classpaths[dir]; done {
		return classpath, nil
	}
	jars, scriptErr := output(ctx, script, "classpath")
	sources, err := filepath.Glob(filepath.Join("bench/java", dir, "*.java"))
	if err := errors.Join(scriptErr, err); err != nil {
		return "", err
	}
	classes := filepath.Join(b.Dir, dir)
	flags := []string{"-J-XX:TieredStopAtLevel=1", "--release", "17", "-proc:none", "-cp", jars, "-d", classes, "bench/java/Job.java"}
	if _, err := output(ctx, "javac", append(flags, sources...)...); err != nil {
		return "", err
	}
	if b.classpaths == nil {
		b.classpaths = map[string]string{}
	}
	b.classpaths[dir] = classes + ":" + jars
	return b.classpaths[dir], nil
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s, which needs a JDK and the checkout's root as working directory: %w", program, err)
	}
	return strings.TrimSpace(string(out)), nil
}
