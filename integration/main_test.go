package integration

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/rcrowley/go-metrics"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	if spec := os.Getenv(childVariable); spec != "" {
		if err := runChild(spec); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	// These tests mostly wait, so the number of cores is a poor default.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	// Otherwise the tests' own sarama producers start a goroutine that lasts as long as the process.
	metrics.UseNilMetrics = true
	goleak.VerifyTestMain(m)
}
