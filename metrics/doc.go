// Package metrics reports an App or a sink to Prometheus. It is the only package of kappa that links
// the Prometheus client.
//
// Register [NewCollector] with a registry, and serve that as usual. A scrape reads what
// App.Status has, and asks nothing of the brokers. docs/observing.md lists the metrics.
package metrics
