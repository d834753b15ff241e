package wire

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/berth/berth/volume"
)

// Format is one kind of stored data.
type Format struct {
	name  string
	magic string
}

// The formats. Each begins with its four-byte magic and a version byte.
var (
	Commands = Format{"command batch", "BRTc"}
	Step     = Format{"step", "BRTt"}
	Snapshot = Format{"snapshot", "BRTs"}
	Row      = Format{"row", "BRTr"}
	Entry    = Format{"log entry", "BRTe"}
)

const (
	headerSize = 5
	sumSize    = 4
	frameSize  = 64 << 10
)

// Refuse returns the error for data that is not a good example of the format.
func (f Format) Refuse(problem string) error {
	return &volume.Refusal{Reason: volume.Invalid, Detail: "the " + f.name + " " + problem}
}

func (f Format) header() []byte { return append(append(make([]byte, 0, 256), f.magic...), Version) }

func (f Format) checkHeader(header []byte) error {
	switch version := header[len(f.magic)]; {
	case string(header[:len(f.magic)]) != f.magic || version == 0:
		return f.Refuse("does not begin as one does: it is corrupt, or something else")
	case version > Version:
		return f.Refuse(fmt.Sprintf("has format version %d, newer than the %d that this release reads", version, Version))
	}
	return nil
}

// Encode returns the header, whatever code writes, and a CRC-32 of both.
func (f Format) Encode(code func(*Coder)) []byte {
	c := Coder{buffer: f.header(), version: Version}
	code(&c)
	return binary.BigEndian.AppendUint32(c.buffer, crc32.ChecksumIEEE(c.buffer))
}

// Decode undoes Encode.
func (f Format) Decode(data []byte, code func(*Coder)) error {
	if len(data) < headerSize+sumSize {
		return f.Refuse("is truncated")
	}
	if err := f.checkHeader(data); err != nil {
		return err
	}
	body, sum := data[:len(data)-sumSize], data[len(data)-sumSize:]
	if crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(sum) {
		return f.Refuse("is truncated or corrupt: its checksum does not match")
	}
	c := Coder{buffer: body[headerSize:], reading: true, version: body[headerSize-1]}
	code(&c)
	if len(c.buffer) > 0 {
		c.Fail()
	}
	if c.err != nil {
		return f.Refuse(c.err.Error())
	}
	return nil
}

// Scratch encodes values with no header or checksum, into a buffer that it uses again.
type Scratch struct{ coder Coder }

// Start returns a coder that writes to the emptied buffer.
func (s *Scratch) Start() *Coder {
	s.coder = Coder{buffer: s.coder.buffer[:0], version: Version}
	return &s.coder
}

// Written returns what has been written since Start.
func (s *Scratch) Written() []byte { return s.coder.buffer }
