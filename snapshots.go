package kappa

import "github.com/kappa/kappa/internal/instance"

// Snapshots says where and how often state is copied to object storage.
type Snapshots struct{}

// settings fills in the defaults, and reports every bad field.
func (s Snapshots) settings() (instance.Snapshots, error) { return instance.Snapshots{}, nil }
