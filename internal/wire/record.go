package wire

import (
	"encoding/binary"
	"slices"
)

// OpenRecord is a record between [Coder.Record] and [OpenRecord.End].
type OpenRecord struct {
	coder *Coder
	outer recordState
	start int    // when writing: where the record's fields begin
	rest  []byte // when reading: what follows the record
}

// recordState is what a coder knows of the record that it is in.
type recordState struct {
	name string
	// significant is, when writing, the end of the last field that is not zero.
	significant int
	// exhausted says, when reading format 1, that the record has no more fields.
	exhausted bool
}

// Record begins a record: a length, and then the fields that are coded before End. Zero fields at
// the end are left out, and fields that are missing read as zero. So a record gains a field by
// coding it last. The name is for errors.
func (c *Coder) Record(name string) OpenRecord {
	open := OpenRecord{coder: c}
	switch {
	case !c.reading:
		c.buffer = append(c.buffer, 0)
		open.start = len(c.buffer)
	case c.version > 1:
		size := c.length(0)
		c.buffer, open.rest = c.buffer[:size], c.buffer[size:]
	}
	open.outer = c.record
	c.record.name = name
	c.record.significant = open.start
	return open
}

// End ends the record. When reading, a field that was not asked for is refused.
func (r OpenRecord) End() {
	c := r.coder
	switch {
	case !c.reading:
		r.outer.significant = r.writeLength()
	case c.version == 1, c.err != nil:
	case len(c.buffer) > 0:
		c.Unknown("a field of " + c.record.name)
	default:
		c.buffer = r.rest
	}
	c.record = r.outer
}

// writeLength drops the trailing zero fields, and fills in the length. It returns the end of the
// outer record's last field that is not zero.
func (r OpenRecord) writeLength() int {
	c := r.coder
	c.buffer = c.buffer[:c.record.significant]
	size := len(c.buffer) - r.start
	if size == 0 {
		return r.outer.significant
	}
	var length [binary.MaxVarintLen64]byte
	used := binary.PutUvarint(length[:], uint64(size))
	c.buffer[r.start-1] = length[0]
	c.buffer = slices.Insert(c.buffer, r.start, length[1:used]...)
	return len(c.buffer)
}

// EndOfFormat1 marks where a record ended in format 1, which had no lengths. When that format is
// read, the fields that follow are zero.
func (c *Coder) EndOfFormat1() {
	if c.version == 1 {
		c.record.exhausted = true
	}
}

// pastLastField reports whether the record that is being read has no more fields.
func (c *Coder) pastLastField() bool {
	return c.record.exhausted || len(c.buffer) == 0 && c.version > 1 && c.record.name != ""
}

// keepWritten keeps all that has been written so far from being dropped as trailing zeros.
func (c *Coder) keepWritten() {
	if !c.reading {
		c.record.significant = len(c.buffer)
	}
}
