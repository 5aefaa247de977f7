// Package cluster is the benchmark's view of Kafka: it starts a broker, loads inputs, and follows jobs' offsets and outputs.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// Broker is a cluster of one.
type Broker struct {
	Address string
	// PID is zero if the broker's process is unknown.
	PID int
}

// port is where a broker of the benchmark's own listens, unless KAPPA_KAFKA_PORT is set.
const port = "39092"

// jvmOptions are the heap and collector that Kafka's own scripts choose. The small heap of the
// tests' brokers has them pause for up to 200 ms, which would be taken for a contender's latency.
const jvmOptions = "-Xms1g -Xmx1g -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35"

// script runs scripts/kafka. The caller's environment overrides the given defaults.
func script(ctx context.Context, defaults []string, args ...string) (string, error) {
	var log strings.Builder
	cmd := exec.CommandContext(ctx, "scripts/kafka", args...)
	cmd.Env, cmd.Stderr = slices.Concat(defaults, os.Environ()), &log
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("scripts/kafka %s, which needs Java and Maven and the checkout's root as working directory: %w\n%s", args[0], err, &log)
	}
	return strings.TrimSpace(string(out)), nil
}

// Start starts Apache Kafka with its data in dir.
func Start(ctx context.Context, dir string) (b Broker, stop func() error, err error) {
	env := []string{"KAPPA_KAFKA_DIR=" + dir, "KAPPA_KAFKA_PORT=" + port, "KAPPA_KAFKA_JVM=" + jvmOptions}
	if b.Address, err = script(ctx, env, "start", "1"); err != nil {
		return Broker{}, nil, err
	}
	stop = func() error {
		_, err := script(context.WithoutCancel(ctx), env, "stop")
		return err
	}
	if b.PID, err = pid(ctx, env); err != nil {
		return Broker{}, nil, errors.Join(err, stop())
	}
	return b, stop, nil
}

// Find returns a running broker. Its process is known only if scripts/kafka started it.
func Find(ctx context.Context, address string) (Broker, error) {
	host, port, err := net.SplitHostPort(address)
	b := Broker{Address: address}
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		b.PID, _ = pid(ctx, []string{"KAPPA_KAFKA_PORT=" + port})
	}
	return b, err
}

func pid(ctx context.Context, env []string) (int, error) {
	out, err := script(ctx, env, "pid", "1")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(out)
}
