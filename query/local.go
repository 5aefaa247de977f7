package query

import (
	"context"
	"net/url"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/query/route"
)

// Local returns a client that works inside an instance, which need not have started. It reads that
// instance's partitions directly, and asks the others' handlers for the rest.
func Local(app *kappa.App, cfg Config) *Client { return &Client{newLocal(app, cfg)} }

type local struct {
	router   *route.Router
	patience time.Duration
}

func newLocal(app *kappa.App, cfg Config) *local {
	in := hidden.Get(app)
	return &local{route.New(in, route.NewCaller(cfg.HTTPClient)), cfg.patience()}
}

func describe(s *route.Store) StoreInfo {
	e, kind := s.Entries, kindWindow
	switch {
	case e.Layout == storespec.KeyValues:
		kind = kindKeyValue
	case e.Layout == storespec.SessionTimeline || e.Windows != nil && e.Windows.Kind == span.Session:
		kind = kindSession
	}
	return StoreInfo{
		Name: s.Name, Kind: kind, Changelog: s.Changelog, Global: s.Global,
		KeyType: e.Keys.Type().String(), ValueType: e.Values.Type().String(), KeySerde: e.Keys.Name(), ValueSerde: e.Values.Name(),
	}
}

func (l *local) stores(context.Context) ([]StoreInfo, error) {
	infos := []StoreInfo{}
	for _, s := range l.router.Stores() {
		infos = append(infos, describe(s))
	}
	return infos, nil
}

func (l *local) store(_ context.Context, name string) (StoreInfo, error) {
	s, err := l.router.Store(name)
	if err != nil {
		return StoreInfo{}, err
	}
	return describe(s), nil
}

func (l *local) read(ctx context.Context, r route.Request) (route.Answer, error) {
	return l.router.Read(ctx, r, l.patience)
}

func (l *local) browse(ctx context.Context, store string, params url.Values) (Entries, error) {
	s, err := l.router.Store(store)
	if err != nil {
		return Entries{}, err
	}
	r, err := parseRequest(s, params, func(text string) ([]byte, error) { return parseKey(s, text) })
	if err != nil {
		return Entries{}, err
	}
	answer, err := l.read(ctx, r)
	if err != nil {
		return Entries{}, err
	}
	return show(s, answer, false)
}
