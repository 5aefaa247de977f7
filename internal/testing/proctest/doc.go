// Package proctest runs a part of a test in a process of its own, which can be killed and frozen.
package proctest
