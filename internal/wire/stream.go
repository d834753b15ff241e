package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
)

// Writer streams records: the header, then frames of whole records, then an empty frame. A frame is
// a length, a payload, and a CRC-32 of the stream so far.
type Writer struct {
	out   io.Writer
	coder Coder
	start int // of the open frame's payload in the buffer
	sum   uint32
}

// NewWriter begins a stream.
func (f Format) NewWriter(out io.Writer) *Writer {
	w := &Writer{out: out, coder: Coder{buffer: f.header(), version: Version}}
	w.openFrame()
	return w
}

func (w *Writer) openFrame() {
	w.coder.buffer = binary.BigEndian.AppendUint32(w.coder.buffer, 0)
	w.start = len(w.coder.buffer)
}

// Record adds whatever code writes.
func (w *Writer) Record(code func(*Coder)) error {
	code(&w.coder)
	if len(w.coder.buffer) < frameSize {
		return nil
	}
	return w.flush()
}

func (w *Writer) flush() error {
	frame := w.coder.buffer
	if uint64(len(frame)) > math.MaxUint32 {
		return errors.New("a record is over 4 GiB")
	}
	binary.BigEndian.PutUint32(frame[w.start-sumSize:], uint32(len(frame)-w.start))
	w.sum = crc32.Update(w.sum, crc32.IEEETable, frame)
	_, err := w.out.Write(binary.BigEndian.AppendUint32(frame, w.sum))
	w.coder.buffer = frame[:0]
	w.openFrame()
	return err
}

// Close ends the stream.
func (w *Writer) Close() error {
	if len(w.coder.buffer) > w.start {
		if err := w.flush(); err != nil {
			return err
		}
	}
	return w.flush()
}

// ReadStream calls code for each record that a Writer wrote. It reads no byte past the stream's end.
func (f Format) ReadStream(in io.Reader, code func(*Coder)) error {
	sum, recent, places := crc32.NewIEEE(), new(recentText), recentPlaces{}
	var buffer bytes.Buffer
	read := func(from io.Reader, n int64) ([]byte, error) {
		buffer.Reset() // grown by what is there, not by what is claimed
		_, err := io.CopyN(&buffer, from, n)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, f.Refuse("is truncated")
		} else if err != nil {
			return nil, fmt.Errorf("reading the %s: %w", f.name, err)
		}
		return buffer.Bytes(), nil
	}
	summed := io.TeeReader(in, sum)
	header, err := read(summed, headerSize)
	if err != nil {
		return err
	}
	version := header[headerSize-1]
	err = f.checkHeader(header)
	for err == nil {
		var frame []byte
		if frame, err = read(summed, sumSize); err != nil {
			break
		}
		length := int64(binary.BigEndian.Uint32(frame))
		if frame, err = read(io.MultiReader(io.LimitReader(summed, length), in), length+sumSize); err != nil {
			break
		}
		if binary.BigEndian.Uint32(frame[length:]) != sum.Sum32() {
			return f.Refuse("is corrupt: its checksum does not match")
		}
		if length == 0 {
			break
		}
		c := Coder{buffer: frame[:length], reading: true, version: version, recent: recent, places: places}
		for len(c.buffer) > 0 {
			code(&c)
		}
		if c.err != nil {
			return f.Refuse(c.err.Error())
		}
	}
	return err
}
