package boltstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
)

// A bbolt file starts with two meta pages, which transactions overwrite in turn. Each says where
// everything else is. The layouts here and in pages.go are those of bbolt's internal/common.
const (
	boltMagic   = 0xED0CDAED
	boltVersion = 2
	minPageSize = 1 << 10
	maxPageSize = 1 << 24
)

// meta is the part of a meta page that is in use.
type meta struct {
	Page        pageHeader
	Magic       uint32
	Version     uint32
	PageSize    uint32
	Flags       uint32
	Root        bucketHeader
	Freelist    pageID
	PagesInUse  pageID
	Transaction uint64
	Checksum    uint64 // FNV-1a of the fields from Magic on
}

const (
	metaSize     = 80
	checksumSize = 8
)

// fileStart is how every bbolt file begins, up to its magic number.
var fileStart = encode(meta{Page: pageHeader{Flags: metaPage}, Magic: boltMagic})[:pageHeaderSize+4]

// readHeader returns the meta page of the file's last transaction, having checked that the file is
// long enough for it.
//
// Both meta pages must be sound. Given one that is not, bbolt uses the other without a word, and so
// may undo a commit that was acknowledged. A crash cannot excuse the damage: a meta lies within one
// sector, which a disk writes whole or not at all.
func readHeader(file *os.File) (meta, error) {
	first, err := readMeta(file, 0)
	if err != nil {
		return meta{}, err
	}
	second, err := readMeta(file, int64(first.PageSize))
	if err != nil {
		return meta{}, err
	}
	latest := first
	if second.Transaction > first.Transaction {
		latest = second
	}
	info, err := file.Stat()
	if err != nil {
		return meta{}, err
	}
	pagesInFile := pageID(info.Size()) / pageID(latest.PageSize)
	if pagesInFile < latest.PagesInUse {
		return meta{}, fmt.Errorf("%w: it has %d of its %d pages", ErrTruncated, pagesInFile, latest.PagesInUse)
	}
	return latest, nil
}

func readMeta(file *os.File, offset int64) (meta, error) {
	data := make([]byte, metaSize)
	_, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		return meta{}, fmt.Errorf("%w: it ends within its header", ErrTruncated)
	}
	if err != nil {
		return meta{}, err
	}
	found, _ := decode[meta](data) // data has the size of a meta
	checksum := fnv.New64a()
	checksum.Write(data[pageHeaderSize : metaSize-checksumSize])
	switch {
	case found.Magic != boltMagic || found.Checksum != checksum.Sum64():
		return meta{}, fmt.Errorf("%w: the header at byte %d fails its checksum, so the last commit is unknown", ErrCorrupt, offset)
	case found.Version != boltVersion:
		return meta{}, fmt.Errorf("%w: it has bbolt's format %d, and this release reads %d", ErrNewer, found.Version, boltVersion)
	case found.PageSize < minPageSize || found.PageSize > maxPageSize:
		return meta{}, fmt.Errorf("%w: its pages have %d bytes", ErrCorrupt, found.PageSize)
	}
	return found, nil
}

// checkIsBolt tells a file of another kind from a bbolt file that is cut short or damaged.
func checkIsBolt(file *os.File) error {
	start := make([]byte, len(fileStart))
	length, err := file.ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if bytes.HasPrefix(fileStart, start[:length]) {
		return nil
	}
	for pageSize := int64(minPageSize); pageSize <= maxPageSize; pageSize *= 2 {
		_, err := readMeta(file, pageSize)
		if err == nil {
			return nil // the second meta page has survived the first
		}
	}
	return fmt.Errorf("%w: it is not a bbolt database", ErrForeign)
}

// decode reads a layout from the start of data, and reports whether data is long enough. bbolt
// writes numbers in the machine's own byte order.
func decode[Layout any](data []byte) (Layout, bool) {
	var layout Layout
	_, err := binary.Decode(data, binary.NativeEndian, &layout)
	return layout, err == nil
}

func encode(m meta) []byte {
	data, _ := binary.Append(nil, binary.NativeEndian, m) // fails only for a type of no fixed size
	return data
}
