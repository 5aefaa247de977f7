package control

import "strings"

// ErasedPrefix begins the keys of each [Erased], and of the instances' answers.
const ErasedPrefix = "erased/"

// Erase says where a batch takes a key out of.
type Erase struct {
	Token string `json:"token"`
	// Changelogs has the partitions that may have had the key. Their offsets mean nothing.
	Changelogs Offsets `json:"changelogs"`
}

// Erased says that an erase has been committed. Each instance then writes its local state anew.
type Erased struct {
	Token string `json:"token"`
	// Ends has offsets in the changelogs. A copy or a snapshot that is short of one may still have the key.
	Ends Offsets `json:"ends"`
}

// ErasedKey returns that of an erase's [Erased].
func ErasedKey(token string) string { return ErasedPrefix + token }

// Record returns it as it is stored.
func (e *Erased) Record() Record { return encode(ErasedKey(e.Token), e) }

// Scrubbed returns the record by which an instance says that it has written its local state anew.
func Scrubbed(token, instance string) Record {
	return Record{ErasedKey(token) + "/" + instance, present}
}

// Erased returns all since the last reset or rescale.
func (l Log) Erased() ([]*Erased, error) {
	return decodeAll[Erased](l, func(key string) bool { return strings.HasPrefix(key, ErasedPrefix) && strings.Count(key, "/") == 1 })
}
