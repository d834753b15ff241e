package boltstore

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"go.etcd.io/bbolt"
)

// A file has two buckets. One says which layout the file has, and the other has the rows.
// Rows carry versions of their own, so a new field or kind takes no new layout.
const (
	layoutBucket = "berth-layout"
	layoutKey    = "version"
	rowsBucket   = "berth-rows"

	currentLayout = 1
)

// encodeLayout adds a checksum to the number, so that damage does not pass for a newer release.
func encodeLayout(layout uint32) []byte {
	number := binary.BigEndian.AppendUint32(nil, layout)
	return binary.BigEndian.AppendUint32(number, crc32.ChecksumIEEE(number))
}

// createBuckets lays out an empty database.
func createBuckets(tx *bbolt.Tx) error {
	bucket, err := tx.CreateBucket([]byte(layoutBucket))
	if err != nil {
		return err
	}
	err = bucket.Put([]byte(layoutKey), encodeLayout(currentLayout))
	if err != nil {
		return err
	}
	_, err = tx.CreateBucket([]byte(rowsBucket))
	return err
}

// checkLayout refuses a database that is not laid out as this release would.
func checkLayout(tx *bbolt.Tx) error {
	bucket := tx.Bucket([]byte(layoutBucket))
	hasRows := tx.Bucket([]byte(rowsBucket)) != nil
	if bucket == nil && !hasRows {
		return fmt.Errorf("%w: it is a bbolt database without berth's buckets", ErrForeign)
	}
	if bucket == nil {
		return fmt.Errorf("%w: it has no bucket %s", ErrCorrupt, layoutBucket)
	}
	stored := bucket.Get([]byte(layoutKey))
	var layout uint32
	_, err := binary.Decode(stored, binary.BigEndian, &layout)
	switch {
	case err != nil || string(stored) != string(encodeLayout(layout)):
		return fmt.Errorf("%w: the number of its layout is damaged", ErrCorrupt)
	case layout != currentLayout:
		return fmt.Errorf("%w: it has layout %d, and this release reads %d", ErrNewer, layout, currentLayout)
	case !hasRows:
		return fmt.Errorf("%w: it has no bucket %s", ErrCorrupt, rowsBucket)
	}
	return nil
}
