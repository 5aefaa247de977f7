package state

import (
	"iter"
	"unsafe"
)

// This file has all that depends on the type of the values. A generic type's methods are compiled for
// each type argument in each package that uses it, so the rest is kept apart for the sake of users' builds.

// Codec turns a section's values into bytes and back.
type Codec[V any] interface {
	Append(dst []byte, v V) ([]byte, error)
	Decode(src []byte) (V, error)
}

// Row is a key's entry in a [Section]. Value and Time may be changed only on a
// row that [Section.Edit] has just returned.
type Row[V any] struct {
	// Value comes first, in the cache line that a lookup reads anyway.
	Value V
	entry
}

// rowOf returns the row that e is a part of, or nil. Every entry of a Section[V] is made within a Row[V].
func rowOf[V any](e *entry) *Row[V] {
	if e == nil {
		return nil
	}
	var r *Row[V]
	return (*Row[V])(unsafe.Add(unsafe.Pointer(e), -int(unsafe.Offsetof(r.entry))))
}

// values is what a section does with its rows' values.
type values struct {
	alloc  func() *entry
	decode func(r *entry, src []byte) error
	append func(dst []byte, r *entry) ([]byte, error)
	clear  func(r *entry)
	// touch, if set, reads the first and the last of the bytes that a value refers to.
	touch func(r *entry) byte
}

// Section is the rows of a store whose keys start with one prefix. Its methods
// take whole keys, prefix included, and keep none of the slices passed to them.
type Section[V any] struct{ untyped section }

// NewSection opens the part of store under prefix, and reads its highest keys
// into the cache while there is room. The prefixes of a store's sections must
// not overlap.
func NewSection[V any](store *Store, prefix string, codec Codec[V]) (*Section[V], error) {
	s := new(Section[V])
	return s, s.untyped.open(store, prefix, values{
		alloc: func() *entry { return &new(Row[V]).entry },
		decode: func(r *entry, src []byte) error {
			v, err := codec.Decode(src)
			if err == nil {
				rowOf[V](r).Value = v
			}
			return err
		},
		append: func(dst []byte, r *entry) ([]byte, error) { return codec.Append(dst, rowOf[V](r).Value) },
		clear:  func(r *entry) { rowOf[V](r).Value = *new(V) },
		touch:  toucher[V](),
	})
}

func toucher[V any]() func(*entry) byte {
	switch any((*V)(nil)).(type) {
	case *string:
		return touchText[string]
	case *[]byte:
		return touchText[[]byte]
	}
	return nil
}

func touchText[T string | []byte](r *entry) byte {
	if text := rowOf[T](r).Value; len(text) > 0 {
		return text[0] + text[len(text)-1]
	}
	return 0
}

// Empty reports that the section certainly has no rows.
func (s *Section[V]) Empty() bool { return s.untyped.empty() }

// Find returns the key's row, or nil if it has no value. Call [Section.Load]
// before using the row's Value.
func (s *Section[V]) Find(key []byte) (*Row[V], error) {
	r, err := s.untyped.find(key)
	return rowOf[V](r), err
}

// Load makes a live row's Value valid.
func (s *Section[V]) Load(r *Row[V]) error { return s.untyped.load(&r.entry) }

// Bytes returns the encoding of a live row's value, which must not be altered.
func (s *Section[V]) Bytes(r *Row[V]) ([]byte, error) { return s.untyped.bytes(&r.entry) }

// Edit returns the key's row, loaded and marked as changed. If the row is not
// live, the caller sets its Value and Time and calls [Section.Create].
func (s *Section[V]) Edit(key []byte) (*Row[V], error) {
	r, err := s.untyped.edit(key)
	return rowOf[V](r), err
}

// Create makes an edited row live.
func (s *Section[V]) Create(r *Row[V]) { s.untyped.create(&r.entry) }

// Changed is Create for a row that may have been encoded since it was edited, and changed after that.
func (s *Section[V]) Changed(r *Row[V]) {
	r.encoded = false
	s.untyped.create(&r.entry)
}

// Put sets the key's value without reading the old one. The section keeps v.
func (s *Section[V]) Put(key []byte, time int64, v V) { rowOf[V](s.untyped.put(key, time)).Value = v }

// PutBytes is Put for a value that is already encoded. It changes nothing if
// the row would be too large.
func (s *Section[V]) PutBytes(key []byte, time int64, value []byte) error {
	return s.untyped.putBytes(key, time, value)
}

// Delete removes the key's value, if it has one.
func (s *Section[V]) Delete(key string) { s.untyped.delete(key) }

// Scan yields the live rows with from <= key < to, where an empty to is the
// section's end. Call [Section.Load] before using a row's Value. The caller may
// change the section meanwhile: a row that is changed or deleted before its turn
// is seen as it then is, and one that is added may or may not be seen.
func (s *Section[V]) Scan(from, to string, reverse bool) iter.Seq2[*Row[V], error] {
	return func(yield func(*Row[V], error) bool) {
		s.untyped.scan(from, to, reverse, func(r *entry, err error) bool { return yield(rowOf[V](r), err) })
	}
}

// First returns the first live row at or after from, or nil. It reads ahead
// into the cache, for a caller that will go on to take the following rows.
func (s *Section[V]) First(from string) (*Row[V], error) {
	r, err := s.untyped.first(from)
	return rowOf[V](r), err
}

// ScanByKey promises that in every key of the section, and in both bounds of every scan, the
// prefix is followed by a length in two bytes and that many more, which a scan's bounds share.
// [Section.First] may not be used.
func (s *Section[V]) ScanByKey() { s.untyped.scanByKey() }

// Foresee brings the rows of n keys near the processor, each key being the prefix and key(i).
// Lookups one by one would each wait for memory twice; here the trips overlap.
func (s *Section[V]) Foresee(prefix []byte, n int, key func(i int) []byte) {
	s.untyped.foresee(prefix, n, key)
}
