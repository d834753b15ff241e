package boltstore

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/berth/berth/statestore"
)

// The bucket of rows maps each row's key to a value: a CRC-32 of the key and the encoded row, and
// then the encoded row. The bucket's sequence number is the sum of those checksums. bbolt has no
// checksum of its own on a data page, and the sum shows up a sound row that is left from an older commit.

func withChecksum(key, encoded []byte) []byte {
	value := make([]byte, 0, crc32.Size+len(encoded))
	value = binary.BigEndian.AppendUint32(value, rowChecksum(key, encoded))
	return append(value, encoded...)
}

func rowChecksum(key, encoded []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, encoded)
}

// storedChecksum returns the checksum that a value starts with, or 0 if there is no value.
func storedChecksum(value []byte) uint32 {
	if len(value) < crc32.Size {
		return 0
	}
	return binary.BigEndian.Uint32(value)
}

// changesByKey holds the last change to each row.
type changesByKey map[string]statestore.Change

// writeChanges changes the rows in order of key. bbolt splits its pages only at the commit, so in
// any other order each insertion would move the new keys that follow it.
func writeChanges(tx *bbolt.Tx, changes changesByKey) error {
	bucket := tx.Bucket([]byte(rowsBucket))
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		err := writeChange(bucket, changes[key])
		if err != nil {
			return fmt.Errorf("row %q: %w", key, err)
		}
	}
	return nil
}

func writeChange(bucket *bbolt.Bucket, change statestore.Change) error {
	key := []byte(change.Key)
	if change.Delete {
		return putValue(bucket, key, nil)
	}
	encoded, err := change.Row.MarshalBinary()
	if err != nil {
		return err
	}
	return putValue(bucket, key, withChecksum(key, encoded))
}

// putValue stores a value, or deletes the key if that is nil, and keeps the sum of the checksums.
func putValue(bucket *bbolt.Bucket, key, value []byte) error {
	removed := storedChecksum(bucket.Get(key))
	added := storedChecksum(value)
	err := bucket.SetSequence(bucket.Sequence() - uint64(removed) + uint64(added))
	if err != nil {
		return err
	}
	if value == nil {
		return bucket.Delete(key)
	}
	return bucket.Put(key, value)
}

// storedRows yields the rows of a database whose layout has been checked.
func storedRows(tx *bbolt.Tx) iter.Seq2[statestore.Row, error] {
	return func(yield func(statestore.Row, error) bool) {
		bucket := tx.Bucket([]byte(rowsBucket))
		cursor := bucket.Cursor()
		var sum uint64
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			sum += uint64(storedChecksum(value))
			if !yield(decodeRow(key, value)) {
				return
			}
		}
		if sum != bucket.Sequence() {
			yield(statestore.Row{}, fmt.Errorf("%w: its rows are not those of its last commit", ErrCorrupt))
		}
	}
}

// storedVersion reads the version from the counters, which are always the first row.
func storedVersion(tx *bbolt.Tx) (statestore.Version, error) {
	key, value := tx.Bucket([]byte(rowsBucket)).Cursor().First()
	if key == nil {
		return statestore.Version{}, nil // a store has no rows before its first commit
	}
	row, err := decodeRow(key, value)
	if err != nil {
		return statestore.Version{}, err
	}
	counters, found := row.Counters()
	if !found {
		return statestore.Version{}, fmt.Errorf("%w: it has no counters", ErrCorrupt)
	}
	return counters.Version, nil
}

func decodeRow(key, value []byte) (statestore.Row, error) {
	if len(value) < crc32.Size || storedChecksum(value) != rowChecksum(key, value[crc32.Size:]) {
		return statestore.Row{}, fmt.Errorf("%w: row %.64q fails its checksum", ErrCorrupt, key)
	}
	row, err := statestore.DecodeRow(value[crc32.Size:])
	if err != nil {
		// These are the bytes that were written, and every release reads what earlier ones wrote.
		return statestore.Row{}, fmt.Errorf("%w: row %.64q: %w", ErrNewer, key, err)
	}
	return row, nil
}
