// Package appsim tests the whole application under faults. It runs several instances of
// kappa.App against kfake, on a virtual network and in the fake time of testing/synctest.
// All of it is in test files: start with world_test.go.
//
// A seed chooses the settings, the input and a series of rounds. A round is a storm of
// overlapping faults, or a drill with a single fault that lasts, in which the application has to
// name the cause and keep its other work going, or a rescale that is killed on its way. After each round every fault is healed, and within
// a bound the output must be exactly what plain loops make of the input.
//
// A seed does not choose how goroutines interleave, nor kfake's own random numbers, so a
// failure may take several runs of its seed to come back. Each failure prints its history.
//
// Fake time moves only while every goroutine waits on a channel, a timer or the like. One that
// spins, or that waits for a mutex which is held across a fault, stops the clock. That is
// reported as a failure, with every goroutine's stack.
package appsim
