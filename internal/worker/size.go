package worker

import "time"

// leastCommit is the size below which a commit takes no less time.
const leastCommit = 64 << 10

// commitSize is how large a worker lets its commits get. It shrinks while they come near the
// transaction timeout, since one that exceeds it would be tried again at that size for ever.
type commitSize struct {
	bytes, most int64
	timeout     time.Duration
}

func newCommitSize(most int64, timeout time.Duration) commitSize {
	return commitSize{bytes: most, most: most, timeout: timeout}
}

// note takes the time of a commit, whether or not it succeeded.
func (s *commitSize) note(took time.Duration) {
	switch {
	case took > s.timeout/2:
		s.bytes = max(s.bytes/4, min(leastCommit, s.most))
	case took < s.timeout/8:
		s.bytes = min(s.bytes*2, s.most)
	}
}
