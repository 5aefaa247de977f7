//go:build browser

package inspect_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/inspect"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/query"
)

// tab is a browser's, with all that it has logged and asked for.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu               sync.Mutex
	logged, requests []string
}

func openTab(t *testing.T) *tab {
	t.Helper()
	// The defaults have a new empty profile, and neither background networking nor sync.
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.StartTimeout(2*time.Minute))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		listening.Wait()
	})
	require.NoError(t, chromedp.Do(ctx), "starting Chromium")

	b, messages, requests := &tab{t: t, ctx: ctx}, chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	listening.Go(func() {
		for m, err := range messages {
			if err == nil {
				b.note(&b.logged, m.String())
			}
		}
	})
	listening.Go(func() {
		for r, err := range requests {
			if err == nil {
				b.note(&b.requests, r.Request.Method+" "+r.Request.URL)
			}
		}
	})
	return b
}

func (b *tab) note(list *[]string, line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	*list = append(*list, line)
}

func (b *tab) seen() (logged, requests []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.logged), slices.Clone(b.requests)
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func (b *tab) evaluate(expression string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	require.NoError(b.t, err)
	return result
}

// await waits until the visible elements that match the selector have each of the texts.
func (b *tab) await(selector string, texts ...string) {
	b.t.Helper()
	var shown string
	defer func() {
		if logged, _ := b.seen(); b.t.Failed() {
			b.t.Logf("%s shows %q, and the console has %q", selector, shown, logged)
		}
	}()
	apptest.Await(b.t, fmt.Sprintf("%s shows %q", selector, texts), func() bool {
		shown = b.evaluate(fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join('|')", selector))
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown, text) })
	})
}

func (b *tab) lookUp(key string) {
	b.t.Helper()
	b.evaluate("document.getElementById('key').value = ''")
	b.do(chromedp.SendKeys(chromedp.ID("key"), key), chromedp.Click(chromedp.CSS("#lookup button")))
}

// Chromium must be on PATH.
func TestThePageInABrowser(t *testing.T) {
	f, storage := newFixture(t), newGate()
	defer f.blocked.open()
	defer storage.open()
	// An earlier run leaves state to restore.
	f.fill()
	earlier := f.app(func(*kappa.Config) {})
	stop := apptest.Start(t, earlier)
	apptest.Await(t, "a result is written", func() bool { return earlier.Status().Counts.Written == 1 })
	require.NoError(t, stop())

	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()
	app := f.app(func(c *kappa.Config) {
		c.Backend, c.Standbys, c.SessionTimeout, c.Address = slowBackend{storage}, 1, 4*time.Second, server.URL+"/query"
	})
	mux.Handle("/debug/kappa", inspect.Handler(app, inspect.Config{Lookup: query.Local(app, query.Config{})}))
	mux.Handle("/query/", query.Handler(app, query.Config{}))

	b := openTab(t)
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(server.URL+"/debug/kappa"))
	b.evaluate("(wait => { window.setTimeout = (then, millis) => wait(then, millis / 5) })(setTimeout)") // so that it polls faster
	b.await("#notices", "Run has not been called")
	b.await("#graph", "The graph appears once")

	stop = apptest.Start(t, app)
	b.await("#status", "Restoring")
	b.await("#restores td", "moved-repartition/", "-changelog", " offsets")
	storage.open()

	f.produce(0, 6, "late")
	f.produce(0, 100, "bad")
	b.await("#status", "Running")
	b.await("#incidents td", "Late|order|", "Sent to dead letters|"+markup+"|")
	b.await("#summary", "2 since the start", "1 came late", "Over 4 partitions", "Lowest watermark 1970-01-01 00:01:00")
	b.await("#watermarks td", "order|1970-01-01 00:01:00", "in/1It is read to its end")
	b.await("#graph .title", "in|<img src=x", "…|moved|moved|order|last|out")
	b.await("#graph .rates", "/s", "1 failed", "1 late")
	b.await("#graph .edge.repartition", "moved-repartition")
	b.await("#lag .key", "in", "moved-repartition")
	b.await("#throughput .key", "read", "written")
	assert.Equal(t, "4", b.evaluate(`document.querySelectorAll('.trace[d^="M"]').length`))
	b.do(chromedp.Click(chromedp.CSS(".node.plain")))
	b.await("#node div", "Node"+markup, "Records in2", "Records out1")

	b.lookUp(markup)
	b.await("#rows td", `<img src=x class=\"planted\"><b class='planted'>&amp;first`)
	assert.Equal(t, "0", b.evaluate("document.querySelectorAll('.planted').length"))
	b.lookUp("absent")
	b.await("#rows", "nothing that matches")

	other := f.app(func(c *kappa.Config) { c.Standbys = 1 })
	stopOther := apptest.Start(t, other)
	b.await("#placement .task.standby", "0", "1")
	b.await("#keys td", "murmur2")
	b.await("#placement td", app.Status().Instance+"This instance", other.Status().Instance)

	b.do(chromedp.EmulateViewport(360, 800))
	apptest.Await(t, "the page fits a narrow window", func() bool { return b.evaluate("document.documentElement.scrollWidth <= 360") == "true" })

	require.NoError(t, stopOther())
	f.produce(0, 101, "block")
	b.await("#notices", "A worker is blocked", "planted")
	b.await(".node.blocked", "<img src=x")
	b.await("#laggards", "in/01")
	assert.Equal(t, "0", b.evaluate("document.querySelectorAll('.planted').length"))
	f.blocked.open()

	require.NoError(t, stop())
	b.await("#notices", "Run has returned")
	logged, requests := b.seen()
	assert.Empty(t, logged)
	assert.NotEmpty(t, requests)
	for _, r := range requests {
		assert.True(t, strings.HasPrefix(r, "GET "+server.URL+"/debug/kappa"), r)
	}

	server.Close()
	b.await("#notices", "The server does not answer. These figures are from")
	apptest.Await(t, "the failed request is logged, as any other error would have been", func() bool {
		logged, _ := b.seen()
		return len(logged) > 0
	})
}
