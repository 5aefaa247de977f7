// Package task runs one sub-topology on one partition. It has no I/O,
// goroutines or clock of its own, so the worker, the test driver and the
// simulation all drive the same code. Only an asynchronous map works beside it,
// between a record's arrival and the next seal.
//
// The owner's duties, in order:
//
//  1. Make a [Workspace] for the tasks that will commit together, and
//     [Workspace.Open] each with its committed marks and restored stores.
//  2. [Input.Feed] each hungry input, pass on [Task.Hear]'s news, and call
//     [Task.Step].
//  3. When a commit is due, and at once when [Workspace.Full], call
//     [Workspace.Seal] and commit the result atomically. Steps may go on
//     meanwhile.
//  4. Write committed changes to the backend, then call [Task.Release].
//
// After an error or a failed commit, close every task, drop the workspace and
// begin again from what is committed. [Workspace.Intact] names the one exception. An
// [ErrRedo] is no reason to stop: open the tasks again with Config.Careful.
package task
