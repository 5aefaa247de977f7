// Package arch has no code. Its test holds the order in which kappa's packages may
// import each other.
package arch
