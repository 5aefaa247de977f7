// Package health answers an orchestrator's probes for an App.
//
// [Live] says whether the process should be left running, and [Ready] whether it should get
// requests. Each answers 200 or 503, with plain text that says why, and asks nothing of the
// brokers. The text may name nodes, topics and brokers, and has nothing from any record.
package health
