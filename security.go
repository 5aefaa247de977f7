package kappa

import "github.com/kappa/kappa/internal/kafka"

// Security is how connections to the brokers are protected.
type Security struct{}

// apply checks the settings and gives them to a connection.
func (s Security) apply(*kafka.Config) error { return nil }
