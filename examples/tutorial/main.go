// Tutorial is the program of docs/tutorial.md. It needs a broker at localhost:9092.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"

	"github.com/kappa/kappa"
)

func main() {
	dir := flag.String("state", "state", "this instance's directory")
	flag.Parse()
	app, err := kappa.New(build(), kappa.Config{ID: "shop", Brokers: []string{"localhost:9092"}, StateDir: *dir})
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		err = app.Run(ctx)
		stop()
	}
	if err != nil {
		log.Fatal(err)
	}
}
