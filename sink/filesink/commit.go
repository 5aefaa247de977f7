package filesink

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
)

const commitVersion = 1

// commit is stored as a line of JSON, and then the content of each of its files.
type commit struct {
	Version  int    `json:"version"`
	Position string `json:"position"`
	// Files are those that may not have been written yet.
	Files []file `json:"files,omitempty"`

	// number counts from 1. The zero commit stands before the first.
	number int64
}

type file struct {
	Name string `json:"name"`
	Size int    `json:"size"`

	content []byte
}

func (c commit) encode() []byte {
	c.Version = commitVersion
	header, _ := json.Marshal(c) // strings and numbers cannot fail
	parts := [][]byte{header, {'\n'}}
	for _, f := range c.Files {
		parts = append(parts, f.content)
	}
	return bytes.Join(parts, nil)
}

func decodeCommit(stored []byte) (commit, error) {
	var c commit
	header, rest, _ := bytes.Cut(stored, []byte{'\n'})
	if err := json.Unmarshal(header, &c); err != nil || c.Version != commitVersion || c.Position == "" {
		return commit{}, fmt.Errorf("it is not a commit of format %d; it is damaged, or a later release of kappa wrote it", commitVersion)
	}
	for i, f := range c.Files {
		if f.Size < 0 || f.Size > len(rest) || !fs.ValidPath(f.Name) {
			return commit{}, fmt.Errorf("it is damaged at the file %q", f.Name)
		}
		c.Files[i].content, rest = rest[:f.Size], rest[f.Size:]
	}
	if len(rest) > 0 {
		return commit{}, errors.New("it is damaged: bytes follow its last file")
	}
	return c, nil
}
