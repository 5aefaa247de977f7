package schemas

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/serde"
)

func TestCallersShareALoadAndItsFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c cache[int, string]
		loads, fault := 0, errors.New("down")
		crowd := func() {
			var wg sync.WaitGroup
			for range 50 {
				wg.Go(func() {
					_, err := c.get(1, func(int) (string, error) {
						loads++
						time.Sleep(time.Minute)
						return "one", fault
					})
					assert.Equal(t, fault, err)
				})
			}
			wg.Wait()
		}
		crowd()
		crowd()
		assert.Equal(t, 1, loads)
		time.Sleep(failureLife)
		fault = nil
		crowd()
		time.Sleep(time.Hour)
		crowd()
		assert.Equal(t, 2, loads)
	})
}

func TestAPanicReleasesThoseWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c cache[int, string]
		go assert.Panics(t, func() {
			_, _ = c.get(1, func(int) (string, error) {
				time.Sleep(time.Second)
				panic("in a token function")
			})
		})
		synctest.Wait()
		_, err := c.get(1, nil)
		require.ErrorIs(t, err, serde.ErrTryAgain)
	})
}

func TestTheCacheIsBounded(t *testing.T) {
	var c cache[int, int]
	full := map[int]int{}
	for i := range maxCached + 10 {
		_, err := c.get(i, func(int) (int, error) { return 0, assert.AnError })
		require.Error(t, err)
		require.LessOrEqual(t, len(c.loads), maxCached)
		full[i%maxCached] = i
	}
	c.values.Store(&full)
	_, err := c.get(-1, func(k int) (int, error) { return k, nil })
	require.NoError(t, err)
	assert.Equal(t, map[int]int{-1: -1}, c.known())
}

// BenchmarkHit is why the cache is not golang-lru's: every worker asks it for every record.
func BenchmarkHit(b *testing.B) {
	at, fetch := sighting{place: place{topic: "orders"}, id: 7}, func(sighting) (int, error) { return 1, nil }
	var own cache[sighting, int]
	library, err := lru.New[sighting, int](maxCached)
	require.NoError(b, err)
	library.Add(at, 1)
	for name, get := range map[string]func(){"own": func() { _, _ = own.get(at, fetch) }, "golang-lru": func() { library.Peek(at) }} {
		b.Run(name, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					get()
				}
			})
		})
	}
}
