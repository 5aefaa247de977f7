package flow

// Running is where one goroutine shows others which node it is in. It is set at every step of every record, where an
// atomic store would cost up to a tenth of the whole, and so it is a plain word: Go's memory model has a
// racing read of one see a value that was written. Readers use only what was set in the node before its task ran.
type Running struct{ node *Node }

// Store is for that one goroutine, as is Swap.
//
//go:norace
func (r *Running) Store(n *Node) { r.node = n }

// Load may be a moment behind.
//
//go:norace
//go:noinline
func (r *Running) Load() *Node { return r.node }

// Swap returns the node before.
func (r *Running) Swap(n *Node) *Node {
	old := r.Load()
	r.Store(n)
	return old
}
