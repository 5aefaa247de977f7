// Package sinktest has the contract that every sink.Target is tested against, and helpers for tests that need a server.
package sinktest
