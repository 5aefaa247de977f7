// Webhook posts an alert for repeated failed logins, on an embedded broker. Neither a lost
// answer nor a replay pages anybody twice. Read topology.go first, and then webhook.go.
package main

import (
	"context"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/examples/internal/demo"
	"github.com/kappa/kappa/processor"
)

func main() { demo.Main("webhook", run) }

func run(ctx context.Context, stdout, stderr io.Writer) error {
	p := &pager{out: stdout, answered: make(chan struct{}), seen: map[string]bool{}}
	server := httptest.NewServer(p)
	defer server.Close()

	script := demo.Script{Topology: watchLogins(), Inputs: []demo.Feed{demo.NewFeed(failures, failedLogins())}, Outputs: []string{alerts.Name()}}
	return script.Play(ctx, stderr, func(c *demo.Cluster) error {
		config := c.Config()
		fmt.Fprintln(stdout, "The first answer is lost, so that alert is sent again:")
		if err := deliverAll(ctx, c, config, server.URL, p, alerts.Name()); err != nil {
			return err
		}
		config.Version = "v2"
		if err := replay(ctx, config); err != nil {
			return err
		}
		fmt.Fprintln(stdout, "A new version has computed every alert again, and its sink is enabled:")
		return deliverAll(ctx, c, config, server.URL, p, alerts.Name()+"-v2")
	})
}

func failedLogins() (all []processor.Record[string, string]) {
	morning := time.Date(2025, time.March, 1, 9, 0, 0, 0, time.UTC)
	for minute, burst := range []struct {
		user  string
		times int
	}{{"admin", 7}, {"guest", 2}, {"root", 5}, {"admin", 6}} {
		for second := range burst.times {
			at := morning.Add(time.Duration(minute)*time.Minute + time.Duration(second)*time.Second)
			all = append(all, processor.Record[string, string]{Key: burst.user, Value: "192.0.2.1", Time: at})
		}
	}
	return all
}

func replay(ctx context.Context, config kappa.Config) (err error) {
	if config.StateDir, err = os.MkdirTemp("", config.ID); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(config.StateDir) }()
	app, err := kappa.New(watchLogins(), config)
	if err != nil {
		return err
	}
	return app.RunTo(ctx, kappa.Bound{CloseWindows: true})
}

// deliverAll runs the sink until the pager has answered for each record of the topic. A
// service would run it beside its App, for as long as that runs.
func deliverAll(ctx context.Context, c *demo.Cluster, config kappa.Config, url string, p *pager, topic string) error {
	left := 0
	if err := c.Read(ctx, topic, func(_, _ []byte) error { left++; return nil }); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- callWebhook(ctx, config, url) }()
	for ; left > 0; left-- {
		select {
		case <-p.answered:
		case err := <-done:
			return err
		}
	}
	stop()
	return <-done
}
