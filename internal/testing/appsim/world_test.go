package appsim

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/appsim/job"
	"github.com/kappa/kappa/store/badgerstore"
)

const (
	rounds = 8
	shops  = 12
	// tick is how often the world looks at itself, and feedEvery how often input arrives.
	tick      = 100 * time.Millisecond
	feedEvery = time.Second
	// settleBound is the time that the application has to catch up once all is healed. The longest
	// that it may have to sit out is a join that is never answered, which takes 65 s.
	settleBound = 100 * time.Second
)

// world is one seed's run. Its methods belong to one goroutine.
type world struct {
	rand    *rand.Rand
	dir     string
	history *history
	network network
	cluster *cluster
	ledger  *ledger
	// steps is read from outside, to see that time passes.
	steps atomic.Int64

	config kappa.Config
	// partitions is those of each input, and tasks those of each sub-topology that has state.
	partitions, tasks int32
	// The last of hosts is a spare, which is off unless something needs a newcomer.
	hosts []*host
	// running has the processes whose Run has not been seen to return.
	running  []*process
	refusals []refusal

	// begun says that the application has fixed its start, so that it owes output for new input.
	begun bool
	sales int64
	// eventTime is that of the latest sale. It never goes back, so no sale is late.
	eventTime int64
	fedAt     time.Time
}

// refusal is a fault that kfake injects, and that counts once it has struck.
type refusal struct {
	*kfake.FaultHandle
	what string
}

// failure is what a world panics with when the application has broken a promise.
type failure string

func (w *world) failf(format string, args ...any) { panic(failure(fmt.Sprintf(format, args...))) }

func (w *world) must(err error) {
	if err != nil {
		w.failf("%v", err)
	}
}

func pick[T any](w *world, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

func (w *world) oneIn(n int) bool { return w.rand.IntN(n) == 0 }

// between returns a time of which each order of magnitude is as likely as another.
func (w *world) between(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), w.rand.Float64())).Round(time.Millisecond)
}

// stopBound is the time within which a cancelled Run promises to return.
func (w *world) stopBound() time.Duration {
	return w.config.DrainTimeout + w.config.TransactionTimeout + 15*time.Second
}

func (w *world) build(seed uint64) {
	session := pick(w, 2*time.Second, 2*time.Second, 3*time.Second, 6*time.Second)
	w.config = kappa.Config{
		ID: job.ID, Brokers: addresses, Workers: pick(w, 1, 2, 2), Standbys: pick(w, 0, 0, 1), Memory: 16 << 20,
		SessionTimeout: session, TransactionTimeout: pick(w, session, session, 2*session),
		CommitInterval: pick(w, 100*time.Millisecond, 400*time.Millisecond, 400*time.Millisecond, 400*time.Millisecond),
		DrainTimeout:   pick(w, 0, 0, session), ReclaimAfter: pick(w, session, time.Hour),
	}
	w.partitions = pick[int32](w, 2, 3, 4)
	w.tasks, w.ledger = w.partitions, newLedger(w.partitions)
	w.eventTime = time.Now().Add(-24 * time.Hour).UnixMilli()
	for i := range pick(w, 3, 3, 4) {
		w.hosts = append(w.hosts, &host{name: string(rune('a' + i))})
	}
	w.spare().off.shut(forever)
	if seed%badgerEvery == 0 {
		w.hosts[0].disk.backend = badgerstore.New(badgerstore.Config{MinFreeSpace: 1})
	}
	w.history.note("%d partitions, %d hosts, %+v", w.partitions, len(w.hosts), w.config)

	var err error
	w.cluster, err = startCluster(&w.network.virtual)
	w.must(err)
	w.must(w.cluster.CreateTopic(job.Sales, w.partitions, nil))
	w.must(w.cluster.CreateTopic(job.Tips, w.partitions, nil))
	for _, topic := range outputs {
		w.must(w.cluster.CreateTopic(topic, 1, nil))
	}
	// These come before the start, and must have no effect.
	w.sell(w.everyPartition()...)
}

// badgerEvery is how many seeds there are to each in which a host has Badger.
const badgerEvery = 16

func (w *world) spare() *host { return w.hosts[len(w.hosts)-1] }

// anyRounds chooses a seed's rounds.
func (w *world) anyRounds() (all []func(*world)) {
	for range rounds {
		switch w.rand.IntN(8) {
		case 0:
			all = append(all, pick(w, drills...).run)
		case 1:
			all = append(all, (*world).rescale)
		default:
			all = append(all, (*world).storm)
		}
	}
	return all
}

func (w *world) run(rounds []func(*world)) {
	w.begin()
	w.settle()
	for _, round := range rounds {
		round(w)
		w.settle()
	}
	w.stopAll()
	w.must(w.ledger.audit(w.cluster))
}

// begin starts the application, and spoils its first transactions while the first input arrives.
func (w *world) begin() {
	for range w.rand.IntN(4) {
		w.spoilCommit()
	}
	w.within(settleBound, "no task has started", func() bool {
		return slices.ContainsFunc(w.live(), func(p *process) bool {
			return slices.ContainsFunc(p.app.Status().Tasks, func(t kappa.TaskStatus) bool { return t.State == kappa.Running })
		})
	})
	w.begun = true
	w.sell(w.everyPartition()...)
	w.pass(w.config.SessionTimeout)
}

// sell writes a sale to each of the partitions, which may repeat.
func (w *world) sell(partitions ...int32) {
	sales := make([][]kmsg.Record, w.partitions)
	for _, partition := range partitions {
		w.sales++
		w.eventTime += w.rand.Int64N(1000)
		s := job.Sale{ID: w.sales, Partition: partition, Shop: w.rand.Int64N(shops), Amount: 1 + w.rand.Int64N(1000), At: w.eventTime}
		r := kmsg.Record{Key: binary.BigEndian.AppendUint64(nil, uint64(s.Shop)), Value: []byte(s.String())}
		w.ledger.sums[job.Tipped][s.Shop] += s.Amount
		if sales[partition] = append(sales[partition], r); w.begun {
			w.ledger.expect(s)
		}
	}
	for partition, batch := range sales {
		if len(batch) > 0 {
			w.must(w.cluster.write(job.Tips, int32(partition), batch))
			for i := range batch {
				batch[i].Key = nil
			}
			w.must(w.cluster.write(job.Sales, int32(partition), batch))
		}
	}
	w.fedAt = time.Now()
}

func (w *world) everyPartition() (all []int32) {
	for p := range w.partitions {
		all = append(all, p)
	}
	return all
}

// step lets a moment pass.
func (w *world) step() {
	w.steps.Add(1)
	w.supervise()
	time.Sleep(tick)
}

// pass lets time go by while input arrives.
func (w *world) pass(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); w.step() {
		if time.Since(w.fedAt) >= feedEvery {
			w.sell(slices.Repeat(w.everyPartition(), 1+w.rand.IntN(4))...)
			w.checkBlame()
		}
	}
}

// within waits for a condition, with no new input.
func (w *world) within(bound time.Duration, otherwise string, done func() bool) {
	for end := time.Now().Add(bound); !done(); w.step() {
		if time.Now().After(end) {
			w.failf("after %v, %s", bound, otherwise)
		}
	}
}

func (w *world) live() (all []*process) {
	for _, h := range w.hosts {
		if h.process.alive() {
			all = append(all, h.process)
		}
	}
	return all
}

func (w *world) heal() {
	w.history.note("HEAL")
	w.network.heal()
	for _, r := range w.refusals {
		if r.Remove(); r.Hits() > 0 {
			w.history.fault("refusal", r.what, "earlier")
		}
	}
	w.refusals = nil
	for _, p := range w.running {
		p.heal()
	}
	for _, h := range w.hosts {
		h.disk.stalled.open()
		h.disk.failing.open()
		if h != w.spare() {
			h.off.open()
		}
	}
	if w.spare().off.shut(forever); w.spare().process.alive() {
		w.spare().process.stop()
	}
}

// settle heals every fault, and demands all output and a clean bill of health. Until
// then, some instance must own up to a standstill.
func (w *world) settle() {
	w.heal()
	w.sell(w.everyPartition()...)
	healed, heard, read := time.Now(), time.Now(), w.ledger.read
	for {
		w.must(w.ledger.audit(w.cluster))
		owed, complaint := w.ledger.owed(), w.complaint()
		if complaint != "" || w.ledger.read > read {
			heard, read = time.Now(), w.ledger.read
		}
		switch {
		case owed == "" && complaint == "":
			return
		case time.Since(heard) > w.silenceBound():
			w.failf("a missing problem: for %v there has been no output and no instance has said why, yet %s", w.silenceBound(), owed)
		case time.Since(healed) > settleBound:
			w.failf("no progress: %v after all was healed, %s", settleBound, cmp.Or(owed, complaint))
		}
		w.step()
		w.step()
	}
}

// silenceBound is how long output may stand still with no problem reported. An instance may have to
// stop and start, a dead one's session to end, and its transaction to time out.
func (w *world) silenceBound() time.Duration {
	return w.config.DrainTimeout + 2*w.config.SessionTimeout + 2*w.config.TransactionTimeout + 10*time.Second
}

// complaint returns a problem that some instance reports, or is empty.
func (w *world) complaint() string {
	for _, p := range w.live() {
		if problems := p.app.Status().Problems; len(problems) > 0 {
			return fmt.Sprintf("%s still reports %+v", p.name, problems)
		}
	}
	return ""
}

// checkBlame fails if an instance blames a node in which no call is held up.
func (w *world) checkBlame() {
	for _, p := range w.live() {
		if p.frozen.isShut() {
			continue
		}
		// Every instance is then at rest, and stays so until this goroutine sleeps.
		synctest.Wait()
		for _, problem := range p.app.Status().Problems {
			if problem.Kind == kappa.NodeBlocked && (problem.Node == job.First || problem.Node == job.Second) && !p.isIn(problem.Node) {
				w.failf("a false problem: %s reports %+v, and no call is held up there", p.name, problem)
			}
		}
	}
}

func (w *world) stopAll() {
	for _, h := range w.hosts {
		h.off.shut(forever)
	}
	for _, p := range w.running {
		p.stop()
	}
	for len(w.running) > 0 {
		w.step()
	}
}

// describe says how each instance and each input stands.
func (w *world) describe() string {
	var b strings.Builder
	for _, p := range w.live() {
		s := p.app.Status()
		fmt.Fprintf(&b, "%s is %s, with the problems %+v\n", p.name, s.Instance, s.Problems)
		for _, t := range s.Tasks {
			fmt.Fprintf(&b, "\t%+v\n", t)
		}
	}
	if info := w.cluster.GroupInfo(job.ID); info != nil {
		fmt.Fprintf(&b, "the group is %s in generation %d with %d members, at %v\n", info.State, info.Epoch, len(info.Members), w.cluster.offsets())
	}
	return b.String()
}

// dismantle ends whatever still runs.
func (w *world) dismantle() {
	for _, p := range w.running {
		p.kill()
	}
	time.Sleep(w.stopBound() + longestDelay)
	w.cluster.close()
}
