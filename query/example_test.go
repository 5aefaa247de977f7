package query_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/query"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
)

func Example() { //nolint:testableexamples // it needs a cluster
	ctx := context.Background()
	t := topology.New()
	clicks := kstream.From(t, topology.NewTopic("clicks", serde.String(), serde.Int64()))
	counts, err := query.Table(kstream.GroupByKey(clicks).Count("counts"))
	if err != nil {
		log.Fatal(err)
	}
	app, err := kappa.New(t, kappa.Config{ID: "ad-stats", Brokers: []string{"localhost:9092"}, Address: "http://127.0.0.1:8080/query"})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/query/", query.Handler(app, query.Config{}))
	go func() { log.Fatal(http.ListenAndServe("127.0.0.1:8080", mux)) }()
	go func() {
		if err := app.Run(ctx); err != nil {
			log.Fatal(err)
		}
	}()

	client := query.Local(app, query.Config{})
	answer, err := counts.Get(ctx, client, "ad-7")
	fmt.Println(answer.Value, answer.Found, err)
}

func ExampleRemote() { //nolint:testableexamples // it needs a running application
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := query.Remote([]string{"http://127.0.0.1:8080/query", "http://127.0.0.1:8081/query"}, query.Config{})
	if err != nil {
		log.Print(err)
		return
	}
	counts := query.Named("counts", serde.String(), serde.Int64())
	for cursor := ""; ; {
		page, err := counts.Scan(ctx, client, store.Prefix("ad-"), query.After(cursor))
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Println(page.Rows)
		if cursor = page.Next; cursor == "" {
			break
		}
	}
}
