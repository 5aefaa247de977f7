// Package spec is what the chaos run's application and its checker agree on: names,
// durations and the input's format. It has no logic, so they can share no mistake.
package spec

import "time"

// App is the application's ID, and Partitions the size that every topic has at first.
const (
	App        = "chaos"
	Partitions = 3
)

// The input topics, whose values are an [Event] in JSON. Orders and payments have their event
// times in their values, and the others in their Kafka timestamps.
const (
	// Orders is keyed by card. An account has one card, so its orders have one order.
	Orders = "orders"
	// Payments is keyed by account.
	Payments = "payments"
	// Rates is a versioned table, keyed by account.
	Rates = "rates"
	// Customers is a table, keyed by account. Each row names a row of Plans.
	Customers = "customers"
	// Plans is a table.
	Plans = "plans"
	// Tariffs is a global table. Each order names one of its rows.
	Tariffs = "tariffs"
	// Visits is keyed by account, or not at all. It and its steps have default settings.
	Visits = "visits"
	// Pings is keyed by device. Its partitions turn idle.
	Pings = "pings"
)

// The output topics, keyed by account unless their input is not. [None] stands for what a join did not find.
const (
	// Entries has "ORDER COUNT SUM" for every order: the account's balance after it.
	Entries = "entries"
	// Totals has the sum of each account's orders in each window, once it has closed.
	Totals = "totals"
	// Late has the id of every order that missed its window.
	Late = "late"
	// Matches has "ORDER PAYMENT" for every pair within Reach, and for an order that has no payment.
	Matches = "matches"
	// Bills has "ORDER FEE CUSTOMER TARIFF" for every order. The fee, which an asynchronous call
	// gives, is a hundredth of the amount.
	Bills = "bills"
	// Sprees has the sum of the fees of each session of orders, once it has closed.
	Sprees = "sprees"
	// Bursts has the sum of each sliding window of payments, once it has closed.
	Bursts = "bursts"
	// Streaks has "ORDER COUNT" for every order, counting from the last pause of TTL, and
	// "quiet@MILLIS COUNT" when Quiet has passed without a further one.
	Streaks = "streaks"
	// Rises has "ORDER LARGER" for every order, with the first larger one that follows it within Quiet.
	Rises = "rises"
	// Rated has "ORDER RATE" for every order, with the rate as of its time.
	Rated = "rated"
	// Profiles is a table with "CUSTOMER PAID PLAN" for every customer whose plan exists.
	Profiles = "profiles"
	// Traffic is a table with the number of each account's visits in each window.
	Traffic = "traffic"
	// Leads has "VISIT SALE" for every pair within VisitReach, and for a visit that has no sale.
	Leads = "leads"
	// Heard has the ids of each device's pings in each window, once it has closed.
	Heard = "heard"
	// SetAside is kappa's topic for the records that a step could not use.
	SetAside = App + "-set-aside"
)

// None is the id of a row or a partner that does not exist.
const None = "none"

// The names of the stores and steps that are not named after their topics.
const (
	Balances = "balances"
	Windows  = "windows"
	Waiting  = "waiting"
	Ordered  = "ordered"
	Timers   = "timers"
)

// The changelogs whose final contents are checked.
const (
	BalancesLog  = App + "-" + Balances + "-changelog"
	WindowsLog   = App + "-" + Windows + "-changelog"
	WaitingLog   = App + "-" + Waiting + "-changelog"
	StreaksLog   = App + "-" + Streaks + "-changelog"
	TimersLog    = App + "-" + Timers + "-changelog"
	CustomersLog = App + "-" + Customers + "-changelog"
)

const (
	// Delay is that of orders, payments and rates.
	Delay = 100 * time.Millisecond
	// Grace is that of every step behind those, and the history of rates.
	Grace = 300 * time.Millisecond
	// Window is the size of the tumbling windows of orders and of pings.
	Window = 2 * time.Second
	// Reach is how far apart, either way, an order and a payment may be.
	Reach = time.Second
	// Gap is that of the sessions.
	Gap = 700 * time.Millisecond
	// Slide is the size of the sliding windows.
	Slide = 1500 * time.Millisecond
	// Quiet is how long after an account's latest order its timer is set for.
	Quiet = time.Second
	// TTL is how long a streak outlives its latest order. It is longer than Quiet.
	TTL = 2 * time.Second

	// VisitWindow is the size of the tumbling windows of visits.
	VisitWindow = time.Minute
	// VisitReach is how far apart, either way, a visit and a sale may be.
	VisitReach = 20 * time.Second
	// DefaultGrace is what kappa promises where no delay or grace is stated. The application does not use it.
	DefaultGrace = 2 * time.Minute

	// Idle is the idle timeout of pings, which have neither delay nor grace.
	Idle = time.Second
)

// Event is a record of any input.
type Event struct {
	ID string `json:"id"`
	// Account is the record's key, but for an order's.
	Account string `json:"account"`
	Amount  int64  `json:"amount"`
	Millis  int64  `json:"millis"`
	// Ref is an order's tariff, or a customer's plan.
	Ref string `json:"ref,omitempty"`
	// Last says that the account's balance is deleted after this order.
	Last bool `json:"last,omitempty"`
	// Settled says that every instance which can meet this order started after the last change
	// to customers and tariffs.
	Settled bool `json:"settled,omitempty"`
	// Sale says that this visit is on the right side of the join.
	Sale bool `json:"sale,omitempty"`
}
