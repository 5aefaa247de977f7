// Package kappa runs stream processing topologies on Kafka, exactly once.
//
// Describe the computation with packages topology and kstream, then:
//
//	app, err := kappa.New(t, kappa.Config{ID: "ad-stats", Brokers: brokers})
//	...
//	err = app.Run(ctx)
//
// Every instance with the same [Config.ID] shares the work. Outputs, state and
// input offsets commit in one Kafka transaction, so whatever crashes, each record
// has its effect once. Readers of the output must use read_committed isolation.
//
// [Producer] writes a topology's input with the same serdes and partitioner.
// Package kappatest runs a topology without a broker.
package kappa
