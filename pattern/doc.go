// Package pattern finds sequences among each key's records, in event time: three failed logins in a row, a small
// payment and then a large one, an order that is not paid within ten minutes.
//
// Describe one with [Begin] and the methods of [Pattern], and look for it with [Find]. Conditions must be pure, like
// all of a topology's functions. docs/cookbook.md has recipes, and docs/patterns.md the rules.
package pattern
