// Package wire is the binary encoding of commands, steps and snapshots. One function describes each
// type and runs in both directions, so the two cannot disagree. Equal values give equal bytes.
//
// Stored data depends on these layouts, and on the numbers of the enumerations in them. Changing
// one takes a new Version, and code that still reads the old.
package wire

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
)

// Version is the format that this release writes, and the newest that it reads.
const Version = 1

var errMalformed = errors.New("malformed")

// Coder writes values to a buffer, or reads them from one. Writing never changes a value. After
// the first fault, reading yields zero values.
type Coder struct {
	buffer  []byte
	reading bool
	err     error
	recent  *recentText // may be nil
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

// Fail marks the input as malformed.
func (c *Coder) Fail() { c.err, c.buffer = errMalformed, nil }

// Uint64 codes a number.
func (c *Coder) Uint64(v *uint64) {
	if !c.reading {
		c.buffer = binary.AppendUvarint(c.buffer, *v)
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
	if c.Uint64(&n); c.reading {
		if *v = T(n); uint64(*v) != n {
			c.Fail()
		}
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
	if c.Uint64(&n); !c.reading {
		return
	}
	for i, flag := range flags {
		*flag = n>>i&1 == 1
	}
	if n>>len(flags) != 0 {
		c.Fail()
	}
}

// length codes a count of things that take at least a byte each.
func (c *Coder) length(n int) int {
	count := uint64(n)
	if c.Uint64(&count); c.reading && count > uint64(len(c.buffer)) {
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
	} else {
		c.buffer = append(c.buffer, *v...)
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
		keys := slices.AppendSeq(make([]K, 0, n), maps.Keys(*m))
		slices.Sort(keys)
		for _, key := range keys {
			value = (*m)[key]
			String(c, &key)
			code(c, &value)
		}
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

// StringMap codes a map of text.
func StringMap[M ~map[string]string](c *Coder, m *M) { Map(c, m, String[string]) }

// Optional codes a value that may be absent.
func Optional[T any](c *Coder, v **T, code func(*Coder, *T)) {
	present := *v != nil
	if c.Flags(&present); present {
		if c.reading {
			*v = new(T)
		}
		code(c, *v)
	}
}
