// Package match finds a pattern among one key's records, which it is given in order of time. It is pure: package
// pattern has the words that users write, and keeps each key's [State] in a store.
//
// Each record that can begin a match begins an attempt. An attempt has a partial match for each way in which it has
// taken records so far, and each of those waits for a set of steps.
package match
