package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/kafka"
)

const (
	claimPrefix = "lock/"
	beatPrefix  = "beat/"
	// lease is how long a claim outlives its last beat.
	lease = 10 * time.Second
	// lockPoll is how often somebody who waits looks at the claims.
	lockPoll = 100 * time.Millisecond
)

type claim struct {
	LeaseMillis int64 `json:"leaseMillis"`
	// Deployment says that instances which join have to wait for it.
	Deployment bool `json:"deployment,omitempty"`
}

var errLockLost = errors.New("somebody else may have taken over the lock")

// Locked runs work while nobody else does on this application, and gives it the log as it
// is by then.
//
// Each contender appends a claim, and the first claim in the log holds the lock. Whoever has
// watched a holder be silent for its lease deletes its claim, so no clocks have to agree. A
// holder that cannot confirm its claim ends work's context before that can happen, and
// queues again. So work must be fit to be repeated.
func Locked(ctx context.Context, client *kafka.Client, app string, work func(context.Context, Log) error) error {
	return locked(ctx, client, app, claim{LeaseMillis: lease.Milliseconds()}, work)
}

// Deploying is [Locked] for a deployment that relies on an empty group. It looks at the group under
// the lock, and an instance that has joined calls [ReadDeployed]. So one of the two sees the other.
func Deploying(ctx context.Context, client *kafka.Client, app string, work func(context.Context, Log) error) error {
	return locked(ctx, client, app, claim{LeaseMillis: lease.Milliseconds(), Deployment: true}, work)
}

// ReadDeployed is [Read], but waits for any call of [Deploying] that is under way.
func ReadDeployed(ctx context.Context, client *kafka.Client, app string) (Log, error) {
	log, err := Read(ctx, client, app)
	for _, r := range log {
		if !strings.HasPrefix(r.Key, claimPrefix) {
			continue
		}
		if c, err := decode[claim](r.Key, r.Value); err != nil {
			return nil, err
		} else if c.Deployment {
			err := Locked(ctx, client, app, func(_ context.Context, after Log) error {
				log = after
				return nil
			})
			return log, err
		}
	}
	return log, err
}

func locked(ctx context.Context, client *kafka.Client, app string, c claim, work func(context.Context, Log) error) error {
	for {
		if err := claimOnce(ctx, client, app, c, work); !errors.Is(err, errLockLost) {
			return err
		}
	}
}

func claimOnce(ctx context.Context, client *kafka.Client, app string, c claim, work func(context.Context, Log) error) error {
	l := &lock{client: client, app: app, token: rand.Text()}
	defer l.release(ctx)
	if err := Write(ctx, client, app, encode(claimPrefix+l.token, &c)); err != nil {
		return err
	}
	held, cancel := context.WithCancelCause(ctx)
	var beating sync.WaitGroup
	beating.Go(func() { l.beat(held, func() { cancel(errLockLost) }) })
	defer beating.Wait()
	defer cancel(nil)
	log, err := l.await(held)
	if err == nil {
		err = work(held, log)
	}
	if err != nil && errors.Is(context.Cause(held), errLockLost) {
		return errLockLost
	}
	return err
}

type lock struct {
	client     *kafka.Client
	app, token string
}

func (l *lock) await(ctx context.Context) (Log, error) {
	var seen string
	var since time.Time
	for {
		asked := time.Now()
		log, err := Read(ctx, l.client, l.app)
		if err != nil {
			return nil, err
		}
		if log.Get(claimPrefix+l.token) == nil {
			return nil, errLockLost
		}
		first := log[slices.IndexFunc(log, func(r Record) bool { return strings.HasPrefix(r.Key, claimPrefix) })]
		holder := strings.TrimPrefix(first.Key, claimPrefix)
		if holder == l.token {
			return log, nil
		}
		theirs, err := decode[claim](first.Key, first.Value)
		if err != nil {
			return nil, err
		}
		if sign := holder + string(log.Get(beatPrefix+holder)); sign != seen {
			seen, since = sign, time.Now()
		} else if asked.Sub(since).Milliseconds() > theirs.LeaseMillis {
			err = l.drop(ctx, holder)
		}
		if err = cmp.Or(err, retry.Sleep(ctx, lockPoll)); err != nil {
			return nil, err
		}
	}
}

// beat shows that the claim's owner lives, until ctx ends.
func (l *lock) beat(ctx context.Context, lost func()) {
	const trusted = lease * 9 / 10
	watchdog := time.AfterFunc(trusted, lost)
	defer watchdog.Stop()
	for n := 1; retry.Sleep(ctx, lease/10) == nil; n++ {
		sent := time.Now()
		if Write(ctx, l.client, l.app, Record{beatPrefix + l.token, []byte(strconv.Itoa(n))}) != nil {
			continue
		}
		switch log, err := Read(ctx, l.client, l.app); {
		case err != nil:
		case log.Get(claimPrefix+l.token) == nil:
			lost()
		default:
			watchdog.Reset(trusted - time.Since(sent))
		}
	}
}

// release only spares others the wait for the lease. The work may have deleted the topic.
func (l *lock) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease/2)
	defer cancel()
	if parts, _ := l.client.Partitions(ctx, Topic(l.app)); len(parts) > 0 {
		_ = l.drop(ctx, l.token)
	}
}

func (l *lock) drop(ctx context.Context, token string) error {
	return Write(ctx, l.client, l.app, Record{Key: claimPrefix + token}, Record{Key: beatPrefix + token})
}
