package main

import (
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/pattern"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// confirmWithin is how long a cardholder has to confirm a large payment.
const confirmWithin = 5 * time.Minute

type payment struct {
	Card     string `json:"card"`
	Category string `json:"category"`
	Cents    int64  `json:"cents"`
	// OverLimit and Confirmed are filled in by the topology.
	OverLimit bool `json:"overLimit,omitempty"`
	Confirmed bool `json:"confirmed,omitempty"`
}

var (
	// payments and confirmations are keyed by payment. A confirmation says how it was given.
	payments      = topology.NewTopic("payments", serde.String(), serde.JSON[payment]())
	confirmations = topology.NewTopic("confirmations", serde.String(), serde.String())
	// rules has, for a category, the most cents that need no confirmation.
	rules = topology.NewTopic("rules", serde.String(), serde.Int64())
	// alerts has, by card, the cents at risk in each case.
	alerts = topology.NewTopic("alerts", serde.String(), serde.Int64())
)

// oneCase is a card's first suspect payment, and all the others in the next 15 minutes.
var oneCase = pattern.Begin[payment]("payments", nil).Times(1, pattern.Unlimited).
	NotFollowedBy("more", nil).Within(15 * time.Minute).Skip(pattern.PastLast())

// detectFraud raises an alert for a card's large payments that nobody confirmed.
func detectFraud() *topology.Topology {
	t := topology.New()
	// Every instance has all the rules, so looking one up moves no payment.
	large := kstream.JoinGlobal(kstream.From(t, payments), ktable.GlobalFrom(t, rules),
		func(_ string, p payment) (string, bool) { return p.Category, true },
		func(_ string, p payment, limit int64) payment { p.OverLimit = p.Cents > limit; return p },
	).Filter(func(_ string, p payment) bool { return p.OverLimit }).WithValueSerde(serde.JSON[payment]())

	// A payment comes out alone only when the watermark shows that no confirmation can come.
	suspect := kstream.LeftJoin(large, kstream.From(t, confirmations), "confirmed", kstream.Within(0, confirmWithin),
		func(_ string, p payment, c serde.Optional[string]) payment { p.Confirmed = c.Valid; return p },
	).Filter(func(_ string, p payment) bool { return !p.Confirmed }).WithValueSerde(serde.JSON[payment]())

	byCard := kstream.KeyBy(suspect, serde.String(), func(_ string, p payment) string { return p.Card })
	cases, _ := pattern.Find(byCard, "cases", oneCase)
	kstream.MapValues(cases, func(_ string, c pattern.Match[payment]) (cents int64) {
		for _, p := range c {
			cents += p.Value.Cents
		}
		return cents
	}).To(alerts)
	return t
}
