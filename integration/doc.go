// Package integration tests whole applications against a cluster: the one in
// KAPPA_BROKERS or, without that, an embedded one. A real cluster must allow
// session timeouts of two seconds.
//
// Input is written and results are read by franz-go, which shares no code with
// kappa's client. Tests that send signals run their instances as child processes,
// which are this test binary running one of the jobs in jobs_test.go.
package integration
