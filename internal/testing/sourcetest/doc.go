// Package sourcetest kills and freezes processes that copy an origin, and checks that each record is in the topic once,
// and in its key's order. The flag -faults says how many kills, and how many freezes.
package sourcetest
