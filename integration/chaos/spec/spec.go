// Package spec is what the chaos run's application and its checker agree on: names,
// durations and the input's format. It has no logic, so they can share no mistake.
package spec

import "time"

// App is the application's ID, and Partitions the size of every topic.
const (
	App        = "chaos"
	Partitions = 4
)

// The input topics, whose values are an [Event] in JSON.
const (
	// Orders is keyed by card. An account has one card, so its orders have one order.
	Orders = "orders"
	// Payments is keyed by account.
	Payments = "payments"
)

// The output topics, all keyed by account.
const (
	// Entries has "ORDER COUNT SUM" for every order: the account's balance after it.
	Entries = "entries"
	// Totals has the sum of each account's orders in each window, once it has closed.
	Totals = "totals"
	// Late has the id of every order that missed its window.
	Late = "late"
	// Matches has "ORDER PAYMENT" for every pair within Reach, and "ORDER none" for an
	// order that has no payment.
	Matches = "matches"
)

// The stores.
const (
	Balances = "balances"
	Windows  = "windows"
	Waiting  = "waiting"
)

// Their changelogs.
const (
	BalancesLog = App + "-" + Balances + "-changelog"
	WindowsLog  = App + "-" + Windows + "-changelog"
	WaitingLog  = App + "-" + Waiting + "-changelog"
)

const (
	// Delay is that of both inputs.
	Delay = 100 * time.Millisecond
	// Window is the size of the tumbling windows.
	Window = 2 * time.Second
	// Reach is how far apart, either way, an order and a payment may be.
	Reach = time.Second
	// Grace is that of the windows and of the join.
	Grace = 300 * time.Millisecond
)

// Event is an order or a payment.
type Event struct {
	ID      string `json:"id"`
	Account string `json:"account"`
	Amount  int64  `json:"amount"`
	Millis  int64  `json:"millis"`
	// Last says that the account's balance is deleted after this order.
	Last bool `json:"last,omitempty"`
}
