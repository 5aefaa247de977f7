package sinkformat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
)

const commitVersion = 1

// Commit is a batch of a file sink. It is stored as a line of JSON, and then the content of each of its files.
type Commit struct {
	Version  int    `json:"version"`
	Position string `json:"position"`
	// Files are those that may not have been written yet.
	Files []File `json:"files,omitempty"`
	// Written has the names of all its files, and stays when they are there. If it is nil, they were not noted.
	Written []string `json:"written,omitzero"`

	// Number counts from 1. The zero commit stands before the first.
	Number int64 `json:"-"`
}

// File is a data file within a commit.
type File struct {
	Name    string `json:"name"`
	Size    int    `json:"size"`
	Content []byte `json:"-"`
}

// CommitDir returns the directory of a partition's commits.
func CommitDir(sink string, partition int32) string {
	return fmt.Sprintf("%s/_commits/%d", sink, partition)
}

// CommitName returns the name of a commit in its directory.
func CommitName(dir string, number int64) string { return fmt.Sprintf("%s/%020d", dir, number) }

// FileName returns the last part of the name of a data file that begins with the given record.
func FileName(partition int32, offset int64, extension string) string {
	return fmt.Sprintf("%d-%020d%s", partition, offset, extension)
}

var fileName = regexp.MustCompile(`^(\d{1,9})-0(\d{19})\.`)

// ParseFileName undoes [FileName].
func ParseFileName(name string) (partition int32, offset int64, ok bool) {
	parts := fileName.FindStringSubmatch(name)
	if parts == nil {
		return 0, 0, false
	}
	index, _ := strconv.Atoi(parts[1]) // it has too few digits to fail
	offset, err := strconv.ParseInt(parts[2], 10, 64)
	return int32(index), offset, err == nil
}

// Encode returns the commit as it is stored.
func (c Commit) Encode() []byte {
	c.Version = commitVersion
	header, _ := json.Marshal(c) // strings and numbers cannot fail
	parts := [][]byte{header, {'\n'}}
	for _, f := range c.Files {
		parts = append(parts, f.Content)
	}
	return bytes.Join(parts, nil)
}

// DecodeCommit undoes [Commit.Encode].
func DecodeCommit(stored []byte) (Commit, error) {
	var c Commit
	header, rest, _ := bytes.Cut(stored, []byte{'\n'})
	if err := json.Unmarshal(header, &c); err != nil || c.Version != commitVersion || c.Position == "" {
		return Commit{}, fmt.Errorf("it is not a commit of format %d; it is damaged, or a later release of kappa wrote it", commitVersion)
	}
	for i, f := range c.Files {
		if f.Size < 0 || f.Size > len(rest) || !fs.ValidPath(f.Name) {
			return Commit{}, fmt.Errorf("it is damaged at the file %q", f.Name)
		}
		c.Files[i].Content, rest = rest[:f.Size], rest[f.Size:]
	}
	if len(rest) > 0 {
		return Commit{}, errors.New("it is damaged: bytes follow its last file")
	}
	return c, nil
}
