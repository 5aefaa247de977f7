package appsim

import (
	"fmt"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kappa/kappa/internal/testing/appsim/job"
)

// longestDelay is beyond the time for which kappa waits for an answer.
const longestDelay = 20 * time.Second

// faults lists what a storm is made of, and how often each comes.
var faults = []struct {
	weight int
	inject func(*world)
}{
	{16, (*world).loseMessage},
	{16, (*world).delayMessage},
	{6, (*world).strayRequest},
	{6, (*world).refuse},
	{4, (*world).moveLeaders},
	{3, (*world).moveCoordinators},
	{2, (*world).staleMetadata},
	{1, (*world).dropBroker},
	{6, (*world).harmProcess},
	{2, (*world).harmProcessAtRequest},
	{2, (*world).harmDisk},
	{1, (*world).grow},
}

// storm injects overlapping faults. Each storm leaves some kinds out, since one kind can hide another.
func (w *world) storm() {
	w.history.note("STORM")
	var menu []func(*world)
	for len(menu) == 0 {
		for _, f := range faults {
			for range f.weight * pick(w, 0, 1, 1, 2) {
				menu = append(menu, f.inject)
			}
		}
	}
	perTick := pick(w, 1, 2, 3)
	for range 60 + w.rand.IntN(120) {
		for range w.rand.IntN(perTick + 1) {
			pick(w, menu...)(w)
		}
		w.pass(tick)
	}
}

// length is that of a fault. Most are brief, and some outlast a session and a transaction.
func (w *world) length() time.Duration {
	switch {
	case w.oneIn(100):
		return longestDelay
	case w.oneIn(5):
		return w.between(w.config.SessionTimeout/2, 3*w.config.SessionTimeout)
	}
	return w.between(5*time.Millisecond, w.config.SessionTimeout/2)
}

// request chooses a kind of request, with most weight on those that make a commit.
func (w *world) request() kmsg.Key {
	if w.oneIn(2) {
		return pick(w, kmsg.Produce, kmsg.Produce, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn, kmsg.EndTxn)
	}
	return pick(w, kmsg.Fetch, kmsg.Fetch, kmsg.Heartbeat, kmsg.Heartbeat, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.LeaveGroup, kmsg.InitProducerID,
		kmsg.OffsetFetch, kmsg.ListOffsets, kmsg.Metadata, kmsg.FindCoordinator, kmsg.ApiVersions, kmsg.DeleteRecords)
}

// ambush sets a trap that counts as a fault when it strikes. kind has a place for what it strikes.
func (w *world) ambush(kind string, key kmsg.Key, answer bool, d time.Duration, strike func(*link) bool) {
	if answer {
		kind = fmt.Sprintf(kind, "answer")
	} else {
		kind = fmt.Sprintf(kind, "request")
	}
	w.network.set(&trap{key: key, answer: answer, strike: func(l *link) bool {
		w.history.fault(kind, key.Name(), l.from.name, d)
		w.network.busy.Add(1)
		defer w.network.busy.Add(-1)
		return strike(l)
	}})
}

// loseMessage has the connection break at once, or fall silent first.
func (w *world) loseMessage() {
	silence := pick(w, 0, 0, w.length())
	w.ambush("lost %s", w.request(), w.oneIn(2), silence, func(l *link) bool {
		sleep(silence, l.closed)
		return false
	})
}

func (w *world) delayMessage() {
	d := w.length()
	w.ambush("late %s", w.request(), w.oneIn(2), d, func(*link) bool { return sleep(d, nil) })
}

// strayRequest breaks a connection and delivers its request later, perhaps after the one sent in its place.
func (w *world) strayRequest() {
	d := w.length()
	w.ambush("stray %s", w.request(), false, d, func(l *link) bool {
		l.hangUp()
		return sleep(d, nil)
	})
}

// spoilCommit holds a transaction up until it has timed out.
func (w *world) spoilCommit() {
	d := w.config.TransactionTimeout + time.Second
	w.ambush("late %s", kmsg.TxnOffsetCommit, false, d, func(*link) bool { return sleep(d, nil) })
}

// refuse has a broker answer with an error that Kafka gives in passing, and that kfake never gives unaided.
func (w *world) refuse() {
	f := kfake.Fault{Count: 1 + w.rand.IntN(3)}
	switch w.rand.IntN(4) {
	case 0:
		f.Keys, f.Err = []kmsg.Key{kmsg.Produce}, pick(w, kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend, kerr.RequestTimedOut)
		f.When = func(r kmsg.Request) bool { return r.(*kmsg.ProduceRequest).TransactionID != nil }
	case 1:
		f.Keys, f.Err = []kmsg.Key{pick(w, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.EndTxn, kmsg.InitProducerID)}, kerr.ConcurrentTransactions
	case 2:
		f.Keys, f.Err = []kmsg.Key{kmsg.ListOffsets}, pick(w, kerr.OffsetNotAvailable, kerr.LeaderNotAvailable)
	default:
		f.Keys = []kmsg.Key{pick(w, kmsg.EndTxn, kmsg.TxnOffsetCommit, kmsg.OffsetFetch, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat)}
		f.Err = pick(w, kerr.CoordinatorLoadInProgress, kerr.CoordinatorNotAvailable, kerr.NotCoordinator)
	}
	w.refusals = append(w.refusals, refusal{w.cluster.Fault(f), f.Keys[0].Name() + " " + f.Err.Message})
}

func (w *world) moveLeaders() {
	w.history.fault("leader move")
	w.cluster.ShufflePartitionLeaders()
}

func (w *world) moveCoordinators() {
	w.history.fault("coordinator move")
	w.cluster.RehashCoordinators()
}

// staleMetadata moves the leaders behind one broker's back.
func (w *world) staleMetadata() {
	broker, d, old := w.rand.IntN(brokers), w.length(), map[string][]*kfake.PartitionInfo{}
	for in := range w.cluster.offsets() {
		old[in.topic] = nil
	}
	for _, topic := range outputs {
		old[topic] = nil
	}
	for topic := range old {
		old[topic] = w.cluster.PartitionInfos(topic)
	}
	w.network.mu.Lock()
	w.network.old[broker] = old
	w.network.mu.Unlock()
	w.history.fault("stale metadata", broker, d)
	w.network.stale[broker].shut(d)
	w.cluster.ShufflePartitionLeaders()
}

func (w *world) dropBroker() {
	broker, d := w.rand.IntN(brokers), w.length()
	w.history.fault("broker down", broker, d)
	w.network.down[broker].shut(d)
}

func (w *world) harmProcess() {
	live := w.live()
	if len(live) == 0 {
		return
	}
	p, d := pick(w, live...), w.length()
	var kind string
	switch w.rand.IntN(12) {
	case 0:
		kind = "kill"
		p.host.off.shut(d)
		p.kill()
	case 1:
		kind = "stop"
		p.host.off.shut(d)
		p.stop()
	case 2, 3:
		kind = "freeze"
		p.frozen.shut(d)
	case 4, 5:
		kind = "cut"
		for b := range brokers {
			p.cut[b].shut(d)
		}
	case 6:
		kind = "cut from one broker"
		p.cut[w.rand.IntN(brokers)].shut(d)
	case 7:
		kind = "quota"
		p.quota.Store(w.between(10*time.Millisecond, w.config.TransactionTimeout).Milliseconds())
		p.throttled.shut(d)
	case 8, 9:
		kind = "slow function"
		p.delay.Store(int64(w.between(time.Millisecond, w.config.SessionTimeout/5)))
		p.slow.shut(d)
	case 10:
		kind = "hung function"
		p.hung.shut(d + feedEvery)
		p.toHang.Store(new(pick(w, job.First, job.Second)))
	default:
		if kind = "newcomer"; !w.spare().off.isShut() {
			return
		}
		w.spare().off.open()
	}
	w.history.fault(kind, p.name, d)
}

// harmProcessAtRequest kills or freezes an instance in the middle of a commit or a rebalance.
func (w *world) harmProcessAtRequest() {
	key := pick(w, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn, kmsg.JoinGroup, kmsg.SyncGroup)
	answer, d, delivered := w.oneIn(2), w.length(), w.oneIn(2)
	if w.oneIn(2) {
		w.ambush("freeze at %s", key, answer, d, func(l *link) bool {
			l.from.frozen.shut(d)
			return true
		})
		return
	}
	w.ambush("kill at %s", key, answer, d, func(l *link) bool {
		if !l.from.isDead() {
			// An answer may strike after the healing, which has switched the spare host off for good.
			if off := &l.from.host.off; !off.isShut() {
				off.shut(d)
			}
			l.from.kill()
		}
		return delivered
	})
}

func (w *world) harmDisk() {
	live := w.live()
	if len(live) == 0 {
		return
	}
	p, d := pick(w, live...), w.length()
	switch disk := &p.host.disk; w.rand.IntN(5) {
	case 0, 1:
		w.history.fault("stalled disk", p.name, d)
		disk.stalled.shut(d)
	case 2:
		w.history.fault("failing disk", p.name, d)
		disk.failing.shut(d)
	case 3:
		w.history.fault("damaged state", p.name)
		disk.damaged.Store(true)
	default:
		// A directory that goes while it is being set up is an error like any other.
		if p.app.Status().Instance == "" {
			return
		}
		w.history.fault("deleted directory", p.name)
		p.deleted = true
		disk.wipe()
		// As with rm, a file that is made meanwhile stays.
		_ = os.RemoveAll(p.dir)
	}
}
