// Package core is what an operator sees of the task that runs it: the metadata
// that travels with a record, its own [Node], and codecs that guard the user's
// serdes. It also holds [Handle], by which public types share their insides
// with the rest of kappa and with no one else.
package core
