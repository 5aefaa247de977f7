package pattern

import "github.com/kappa/kappa/internal/operator/match"

// Skip says which other matches a match rules out, by the record with which they begin. Of two that exclude each other,
// the one that begins first wins, then the one that ends first, and then the longer.
type Skip struct{ inner match.Skip }

// ToNext rules out those that begin with the same record.
func ToNext() Skip { return Skip{match.Skip{Kind: match.SkipToNext}} }

// PastLast rules out those that begin at or before its last record, so that no two matches overlap.
func PastLast() Skip { return Skip{match.Skip{Kind: match.SkipPastLast}} }

// ToFirst rules out those that begin before the first record of the named step, if that has taken any.
func ToFirst(step string) Skip { return Skip{match.Skip{Kind: match.SkipToFirst, Step: step}} }

// ToLast rules out those that begin before the last record of the named step, if that has taken any.
func ToLast(step string) Skip { return Skip{match.Skip{Kind: match.SkipToLast, Step: step}} }
