package boltstore

import (
	"bytes"
	"fmt"
	"math"
	"os"

	"github.com/hashicorp/go-set/v3"
)

type pageID uint64

// pageHeader starts every page. Its elements follow it, and then their keys and values.
type pageHeader struct {
	ID       pageID
	Flags    uint16
	Count    uint16 // of elements
	Overflow uint32 // how many of the pages that follow are part of this one
}

type branchElement struct {
	KeyOffset uint32 // from the element
	KeySize   uint32
	Child     pageID
}

type leafElement struct {
	Flags     uint32
	KeyOffset uint32 // from the element
	KeySize   uint32
	ValueSize uint32
}

// bucketHeader starts the value of a bucket. If Root is 0, the bucket's only page follows it.
type bucketHeader struct {
	Root     pageID
	Sequence uint64
}

const (
	pageHeaderSize   = 16
	elementSize      = 16
	bucketHeaderSize = 16
	pageIDSize       = 8

	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10

	bucketElement = 0x01

	firstDataPage pageID = 2
	noFreelist    pageID = math.MaxUint64
	longFreelist         = math.MaxUint16 // a count that says that the real one is the first element
)

// checkPages makes sure that bbolt can safely read the file and write to it.
//
// bbolt trusts every offset and page number that it finds. On a damaged file it panics, faults,
// follows a cycle for ever, or takes a page that is in use for a free one and overwrites it. Its own
// Tx.Check trusts them too, in a goroutine whose panic nobody can recover. So this reads the file
// with plain reads, and checks each number before it uses it.
func checkPages(file *os.File, header meta) error {
	checker := pageChecker{file: file, header: header, seen: set.New[pageID](0)}
	_, err := checker.checkTree(header.Root.Root)
	if err != nil {
		return err
	}
	return checker.checkFreelist()
}

type pageChecker struct {
	file   *os.File
	header meta
	seen   *set.Set[pageID]
}

// page is a page with its overflow, or the page within a small bucket's value.
type page struct {
	pageHeader
	data []byte // from the header on
}

// keyRange holds the first and last keys of a tree. Both are nil if it is empty.
type keyRange struct{ first, last []byte }

// extend adds keys at the end, and reports whether that is where they belong.
func (r *keyRange) extend(next keyRange) bool {
	inOrder := bytes.Compare(r.last, next.first) < 0
	if r.first == nil {
		r.first = next.first
	}
	r.last = next.last
	return inOrder
}

func damaged(id pageID, problem string) error {
	return fmt.Errorf("%w: page %d %s", ErrCorrupt, id, problem)
}

// markSeen refuses a page that does not exist, or that something else has accounted for.
func (c *pageChecker) markSeen(id pageID) error {
	if id < firstDataPage || id >= c.header.PagesInUse {
		return damaged(id, "is referred to, but is not a data page")
	}
	if !c.seen.Insert(id) {
		return damaged(id, "is referred to twice")
	}
	return nil
}

func (c *pageChecker) readPage(id pageID) (page, error) {
	err := c.markSeen(id)
	if err != nil {
		return page{}, err
	}
	data, err := c.readSpan(id, 1)
	if err != nil {
		return page{}, err
	}
	header, _ := decode[pageHeader](data) // no page is shorter than its header
	if header.ID != id {
		return page{}, damaged(id, "has another page's number")
	}
	if header.Overflow == 0 {
		return page{header, data}, nil
	}
	for i := range pageID(header.Overflow) {
		err := c.markSeen(id + 1 + i)
		if err != nil {
			return page{}, err
		}
	}
	data, err = c.readSpan(id, 1+int64(header.Overflow))
	return page{header, data}, err
}

func (c *pageChecker) readSpan(first pageID, count int64) ([]byte, error) {
	pageSize := int64(c.header.PageSize)
	data := make([]byte, count*pageSize)
	_, err := c.file.ReadAt(data, int64(first)*pageSize)
	return data, err
}

// slice returns part of the page, or nil if the page does not hold all of that part.
func (p page) slice(offset, size uint64) []byte {
	if offset+size > uint64(len(p.data)) {
		return nil
	}
	return p.data[offset : offset+size]
}

func (c *pageChecker) checkTree(root pageID) (keyRange, error) {
	p, err := c.readPage(root)
	switch {
	case err != nil:
		return keyRange{}, err
	case p.Flags == leafPage:
		return c.checkLeaf(p)
	case p.Flags == branchPage && p.Count > 0:
		return c.checkBranch(p)
	}
	return keyRange{}, damaged(root, "is neither a branch nor a leaf")
}

func (c *pageChecker) checkBranch(p page) (keyRange, error) {
	var keys keyRange
	for i := range uint64(p.Count) {
		offset := pageHeaderSize + i*elementSize
		element, fits := decode[branchElement](p.slice(offset, elementSize))
		key := p.slice(offset+uint64(element.KeyOffset), uint64(element.KeySize))
		if !fits || len(key) == 0 {
			return keyRange{}, damaged(p.ID, "has an element that lies outside it")
		}
		childKeys, err := c.checkTree(element.Child)
		if err != nil {
			return keyRange{}, err
		}
		// To replace a child, bbolt looks for the child's first key in the branch.
		if !bytes.Equal(key, childKeys.first) {
			return keyRange{}, damaged(p.ID, "has a key that differs from its child's first")
		}
		if !keys.extend(childKeys) {
			return keyRange{}, damaged(p.ID, "has keys out of order")
		}
	}
	return keys, nil
}

func (c *pageChecker) checkLeaf(p page) (keyRange, error) {
	var keys keyRange
	for i := range uint64(p.Count) {
		offset := pageHeaderSize + i*elementSize
		element, fits := decode[leafElement](p.slice(offset, elementSize))
		keyOffset := offset + uint64(element.KeyOffset)
		key := p.slice(keyOffset, uint64(element.KeySize))
		value := p.slice(keyOffset+uint64(element.KeySize), uint64(element.ValueSize))
		if !fits || len(key) == 0 || value == nil {
			return keyRange{}, damaged(p.ID, "has an element that lies outside it")
		}
		if !keys.extend(keyRange{first: key, last: key}) {
			return keyRange{}, damaged(p.ID, "has keys out of order")
		}
		if element.Flags&bucketElement == 0 {
			continue
		}
		err := c.checkBucket(p.ID, value)
		if err != nil {
			return keyRange{}, err
		}
	}
	return keys, nil
}

// checkBucket checks a bucket whose value was found in the page holder.
func (c *pageChecker) checkBucket(holder pageID, value []byte) error {
	bucket, fits := decode[bucketHeader](value)
	if !fits {
		return damaged(holder, "has a bucket without a header")
	}
	if bucket.Root != 0 {
		_, err := c.checkTree(bucket.Root)
		return err
	}
	inline := value[bucketHeaderSize:]
	header, fits := decode[pageHeader](inline)
	if !fits || header.ID != 0 || header.Flags != leafPage {
		return damaged(holder, "has a bucket without a leaf")
	}
	header.ID = holder // for messages
	_, err := c.checkLeaf(page{header, inline})
	return err
}

// checkFreelist makes sure that no free page is also in use, or listed twice.
func (c *pageChecker) checkFreelist() error {
	if c.header.Freelist == noFreelist {
		return nil // bbolt works it out from the tree
	}
	p, err := c.readPage(c.header.Freelist)
	if err != nil {
		return err
	}
	if p.Flags != freelistPage {
		return damaged(p.ID, "is not the list of free pages")
	}
	list := p.data[pageHeaderSize:]
	count := uint64(p.Count)
	if count == longFreelist {
		count, _ = decode[uint64](list) // no page is that short
		list = list[pageIDSize:]
	}
	if count > uint64(len(list)/pageIDSize) {
		return damaged(p.ID, "lists more free pages than it can hold")
	}
	for i := range count {
		free, _ := decode[pageID](list[i*pageIDSize:]) // count has been checked
		err := c.markSeen(free)
		if err != nil {
			return err
		}
	}
	return nil
}
