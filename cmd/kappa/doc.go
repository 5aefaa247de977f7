// Kappa operates kappa applications and their topics: it describes, repairs, pauses, resets and deletes
// applications, and loads, prints, copies and compares topics. Run "kappa help", or read
// docs/command.md. What it does to applications, package admin does for Go programs.
package main
