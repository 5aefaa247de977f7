// Package txn runs Kafka transactions that write records and commit a group's
// offsets as one. Start with [Open] and [Producer.Commit].
//
// # Steps
//
//  1. Register the partitions with the transaction's coordinator.
//  2. Write the records. Meanwhile register the group, and send its coordinator
//     the offsets together with the member's id and generation.
//  3. When every partition has accepted both, end the transaction.
//
// The halves of step 2 may overlap because neither takes effect before step 3.
// A crash before step 3 leaves an open transaction that holds up readers until
// [Open] or [Fence] aborts it, or it times out. Once the coordinator has logged
// step 3 the transaction commits, whatever becomes of the producer.
//
// # Why a member that lost its tasks cannot commit
//
// The group's coordinator accepts offsets only from a current member of the
// current generation. So either the offsets arrive after the tasks moved and are
// refused, or they arrived before, and the new owner, which asks for stable
// offsets, waits for this transaction to end and starts after it.
//
// Ending a transaction checks nothing about the group: it would commit the
// records even though the offsets were refused. That is why every partition's
// answer is checked, and why the caller must pass offsets for every task it
// wrote for, moved or not.
//
// Every rebalance changes the generation, also for members that keep their
// tasks. Aborting then would cost them their uncommitted state, so refused
// offsets are sent again with the newer generation, if the [Lease] vouches that
// the tasks never changed hands.
//
// # Why a stray request cannot leak into the next transaction
//
// In this version of the protocol, successive transactions share a producer
// epoch, and the broker cannot tell their requests apart. A request that went
// unanswered may still be on its way, even after its resend succeeded, and a
// late EndTxn would commit half of the next transaction. So after any unanswered
// request the epoch is raised before another transaction begins. For the same
// reason such a transaction is aborted by raising the epoch, not by EndTxn: a
// late write behind the abort marker would open one that nobody ends.
//
// # After a failure
//
// A commit that failed may have happened. The Producer refuses further work
// until [Producer.Reset] has settled the transaction, after which the group's
// stable offsets say which way it went.
//
// # Without transactions
//
// With [Config.AtLeastOnce] no transaction coordinator is asked anything. A commit
// checks the lease, writes the records, and only once they are acknowledged commits
// the offsets, which the group still fences by generation. Records are visible at
// once and are never taken back. Nothing fences them: a member that stalls after
// checking its lease, or a stray request, can still write after its successor.
package txn
