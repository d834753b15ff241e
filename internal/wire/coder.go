// Package wire is the binary encoding of everything that berth stores or sends. One function
// describes each type and runs in both directions, so the two cannot disagree. Equal values give
// equal bytes.
//
// Stored data depends on these layouts, and on the numbers of the enumerations in them. A new field
// goes at the end of its record, and a new flag at the end of its group; neither takes a new
// Version. Any other change does, with code that still reads the old.
package wire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// Version is the format that this release writes, and the newest that it reads.
const Version = 2

var errMalformed = errors.New("is corrupt: its contents are malformed")

// Coder writes values to a buffer, or reads them from one. Writing never changes a value. After
// the first fault, reading yields zero values.
type Coder struct {
	buffer  []byte
	reading bool
	version uint8 // of the format
	record  recordState
	err     error        // completes a sentence that begins with the format's name
	recent  *recentText  // may be nil
	places  recentPlaces // may be nil
}

// recentText lets a long stream's repeats of a name share one string.
type recentText [1 << 12]string

func (r *recentText) text(data []byte) string {
	if r == nil {
		return string(data)
	}
	slot := &r[crc32.ChecksumIEEE(data)%uint32(len(r))]
	if *slot != string(data) {
		*slot = string(data)
	}
	return *slot
}

// Reading reports the direction.
func (c *Coder) Reading() bool { return c.reading }

// Version returns the version of the format that is being read or written.
func (c *Coder) Version() uint8 { return c.version }

// Fail marks the input as malformed.
func (c *Coder) Fail() { c.fail(errMalformed) }

// Unknown refuses input that holds something, such as "a field of a spec", that this release does
// not know. To drop it would lose data.
func (c *Coder) Unknown(what string) {
	c.fail(fmt.Errorf("holds %s that this release does not know: it comes from a newer one", what))
}

func (c *Coder) fail(err error) {
	c.err = cmp.Or(c.err, err)
	c.buffer = nil
}

// Uint64 codes a number.
func (c *Coder) Uint64(v *uint64) {
	if !c.reading {
		c.buffer = binary.AppendUvarint(c.buffer, *v)
		if *v != 0 {
			c.keepWritten()
		}
		return
	}
	if c.pastLastField() {
		*v = 0
		return
	}
	value, n := binary.Uvarint(c.buffer)
	if n <= 0 {
		c.Fail()
		return
	}
	*v, c.buffer = value, c.buffer[n:]
}

// Int codes an integer or an enumeration.
func Int[T ~int | ~int64 | ~uint8](c *Coder, v *T) {
	n := uint64(*v)
	c.Uint64(&n)
	if !c.reading {
		return
	}
	*v = T(n)
	if uint64(*v) != n {
		c.Fail()
	}
}

// Flags codes several booleans as one number.
func (c *Coder) Flags(flags ...*bool) {
	var n uint64
	for i, flag := range flags {
		if *flag {
			n |= 1 << i
		}
	}
	c.Uint64(&n)
	if !c.reading {
		return
	}
	for i, flag := range flags {
		*flag = n>>i&1 == 1
	}
	if n>>len(flags) != 0 {
		c.Unknown("a flag of " + c.record.name)
	}
}

// length codes a count of things that take at least a byte each.
func (c *Coder) length(n int) int {
	count := uint64(n)
	c.Uint64(&count)
	if c.reading && count > uint64(len(c.buffer)) {
		c.Fail()
		return 0
	}
	return int(count)
}

// String codes text.
func String[T ~string](c *Coder, v *T) {
	n := c.length(len(*v))
	if c.reading {
		*v, c.buffer = T(c.recent.text(c.buffer[:n])), c.buffer[n:]
	} else if n > 0 {
		c.buffer = append(c.buffer, *v...)
		c.keepWritten()
	}
}

// Strings codes several texts in turn.
func (c *Coder) Strings(values ...*string) {
	for _, v := range values {
		String(c, v)
	}
}

// List codes a slice. An empty one reads as nil.
func List[S ~[]T, T any](c *Coder, list *S, code func(*Coder, *T)) {
	n := c.length(len(*list))
	for i := 0; i < n && c.err == nil; i++ {
		if c.reading {
			var zero T
			*list = append(*list, zero) // grown by what is there, not by what is claimed
		}
		code(c, &(*list)[i])
		c.keepWritten()
	}
}

// Map codes a map in the order of its keys. An empty one reads as nil.
func Map[M ~map[K]V, K ~string, V any](c *Coder, m *M, code func(*Coder, *V)) {
	n := c.length(len(*m))
	if n == 0 {
		return
	}
	var value, zero V
	if !c.reading {
		var few [fewKeys]K
		for _, key := range sortedKeys(*m, few[:0]) {
			value = (*m)[key]
			String(c, &key)
			code(c, &value)
		}
		c.keepWritten()
		return
	}
	const likelySize = 64
	*m = make(M, min(n, likelySize))
	for ; n > 0 && c.err == nil; n-- {
		var key K
		value = zero
		String(c, &key)
		code(c, &value)
		(*m)[key] = value
	}
}

// fewKeys is how many keys of a map are sorted without an allocation.
const fewKeys = 32

func sortedKeys[M ~map[K]V, K ~string, V any](m M, keys []K) []K {
	keys = slices.Grow(keys, len(m))
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

// StringMap codes a map of text.
func StringMap[M ~map[string]string](c *Coder, m *M) { Map(c, m, String[string]) }

// Bytes codes an array of bytes, which is a zero field if they are all zero.
func (c *Coder) Bytes(array []byte) {
	present := slices.ContainsFunc(array, func(b byte) bool { return b != 0 })
	c.Flags(&present)
	switch {
	case !present:
	case !c.reading:
		c.buffer = append(c.buffer, array...)
		c.keepWritten()
	case len(c.buffer) < len(array):
		c.Fail()
	default:
		c.buffer = c.buffer[copy(array, c.buffer):]
	}
}

// Optional codes a value that may be absent.
func Optional[T any](c *Coder, v **T, code func(*Coder, *T)) {
	present := *v != nil
	c.Flags(&present)
	if present {
		if c.reading {
			*v = new(T)
		}
		code(c, *v)
	}
}
