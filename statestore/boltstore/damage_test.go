package boltstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/shoenig/test/must"
	"go.etcd.io/bbolt"

	"github.com/berth/berth/statestore"
)

var everyByte = flag.Bool("every-byte", false, "flip a bit in every byte of the file, not in a sample")

// specimen is a sound file that has branches, leaves, overflow pages and free pages.
type specimen struct {
	data   []byte // the pages in use
	header meta
	view   *statestore.View
	path   string // where damaged copies go
}

func newSpecimen(t *testing.T) specimen {
	path := newPath(t)
	store, log := openUnsynced(t, path)
	claimData(t, store)
	mustApply(t, store, putNode("large", 2*os.Getpagesize()))
	for i := range 24 {
		mustApply(t, store, putNode(fmt.Sprint("node", i), os.Getpagesize()/10))
	}
	header, err := readHeader(log.db.file)
	must.NoError(t, err)
	must.NoError(t, store.Close())
	s := specimen{header: header, view: store.View(), path: path}
	s.data = readFile(t, path)[:s.offset(header.PagesInUse)]
	return s
}

func (s specimen) offset(id pageID) int { return int(id) * int(s.header.PageSize) }

// refusal returns the error from opening a file that holds data, and checks that the file is as it was.
// If the file opens, the damage must be harmless: it has every commit, and can take more.
func (s specimen) refusal(t *testing.T, data []byte) error {
	t.Helper()
	must.NoError(t, os.WriteFile(s.path, data, ownerOnly))
	store, err := Open(s.path)
	if err != nil {
		must.True(t, bytes.Equal(data, readFile(t, s.path)), must.Sprint("the file was changed after: ", err))
		return err
	}
	must.True(t, bytes.Equal(snapshot(t, s.view), snapshot(t, store.View())), must.Sprint("it opened to another state"))
	var rewrite []statestore.Command
	for i := range 24 {
		rewrite = append(rewrite, putNode(fmt.Sprint("node", i), 1))
	}
	mustApply(t, store, rewrite...)
	must.NoError(t, store.Close())
	mustHold(t, s.path, store.View())
	return nil
}

// edited returns the file as it is after a transaction.
func (s specimen) edited(t *testing.T, edit func(*bbolt.Tx) error) []byte {
	must.NoError(t, os.WriteFile(s.path, s.data, ownerOnly))
	db, err := bbolt.Open(s.path, ownerOnly, nil)
	must.NoError(t, err)
	must.NoError(t, db.Update(edit))
	must.NoError(t, db.Close())
	return readFile(t, s.path)
}

func TestATruncatedFileIsRefused(t *testing.T) {
	s := newSpecimen(t)
	must.NoError(t, s.refusal(t, s.data))
	for length := range len(s.data) {
		withinPage := length % int(s.header.PageSize)
		if length <= metaSize || withinPage <= 1 || length%509 == 0 || length == len(s.data)-1 {
			must.ErrorIs(t, s.refusal(t, s.data[:length]), ErrTruncated, must.Sprint("at length ", length))
		}
	}
}

func TestAFlippedBitIsRefusedOrHarmless(t *testing.T) {
	s := newSpecimen(t)
	random := rand.New(rand.NewPCG(1, 2))
	refused, harmless := 0, 0
	for offset := range s.data {
		// The start of a page has the numbers that bbolt trusts.
		nearStart := offset%int(s.header.PageSize) < pageHeaderSize+2*elementSize
		sampled := random.IntN(500) == 0 || nearStart && random.IntN(3) == 0
		if !sampled && !*everyByte {
			continue
		}
		data := slices.Clone(s.data)
		data[offset] ^= 1 << random.IntN(8)
		err := s.refusal(t, data)
		if err == nil {
			harmless++
			continue
		}
		refused++
		must.ErrorIs(t, err, ErrCorrupt, must.Sprint("at offset ", offset))
	}
	t.Logf("%d flips were refused, and %d were harmless", refused, harmless)
	must.Positive(t, refused)
}

// bbolt itself would open these at the commit before the last.
func TestADamagedMetaPageDoesNotUndoACommit(t *testing.T) {
	s := newSpecimen(t)
	for id := range firstDataPage {
		for offset := pageHeaderSize; offset < metaSize; offset++ {
			data := slices.Clone(s.data)
			data[s.offset(id)+offset] ^= 1
			must.ErrorIs(t, s.refusal(t, data), ErrCorrupt)
		}
	}
}

func TestALostPageIsRefusedOrHarmless(t *testing.T) {
	s := newSpecimen(t)
	for id := range s.header.PagesInUse {
		data := slices.Clone(s.data)
		clear(data[s.offset(id):s.offset(id+1)])
		err := s.refusal(t, data)
		if err != nil || id < firstDataPage {
			must.ErrorIs(t, err, ErrCorrupt, must.Sprint("page ", id))
		}
	}
}

func TestPagesThatWouldMisleadBbolt(t *testing.T) {
	s := newSpecimen(t)
	var branch pageID
	s.edited(t, func(tx *bbolt.Tx) error {
		branch = pageID(tx.Bucket([]byte(rowsBucket)).Root())
		return nil
	})
	for name, offset := range map[string]int{
		"a branch that is its own child": s.offset(branch) + pageHeaderSize + elementSize - pageIDSize,
		"a free page that is in use":     s.offset(s.header.Freelist) + pageHeaderSize,
	} {
		data := slices.Clone(s.data)
		binary.NativeEndian.PutUint64(data[offset:], uint64(branch))
		err := s.refusal(t, data)
		must.ErrorIs(t, err, ErrCorrupt, must.Sprint(name))
		must.ErrorContains(t, err, "referred to twice", must.Sprint(name))
	}
}

func TestAMissingRowIsRefused(t *testing.T) {
	s := newSpecimen(t)
	for row := range s.view.Rows() {
		data := s.edited(t, func(tx *bbolt.Tx) error { return tx.Bucket([]byte(rowsBucket)).Delete([]byte(row.Key())) })
		must.ErrorIs(t, s.refusal(t, data), ErrCorrupt, must.Sprintf("without %q", row.Key()))
	}
}

// A plain copy of a file that is in use can mix the pages of different commits.
func TestARowOfAnotherCommitIsRefused(t *testing.T) {
	s := newSpecimen(t)
	other := statestore.New()
	mustApply(t, other, putNode("large", 1))
	row := slices.Collect(other.View().Rows())[1]
	must.Eq(t, statestore.NodeRow, row.Kind())
	encoded, err := row.MarshalBinary()
	must.NoError(t, err)
	data := s.edited(t, func(tx *bbolt.Tx) error {
		key := []byte(row.Key())
		return tx.Bucket([]byte(rowsBucket)).Put(key, withChecksum(key, encoded))
	})
	must.ErrorIs(t, s.refusal(t, data), ErrCorrupt)
}

func TestAForeignFileIsRefused(t *testing.T) {
	s := newSpecimen(t)
	otherDatabase := s.edited(t, func(tx *bbolt.Tx) error {
		tx.DB().NoFreelistSync = true // bbolt writes to such a file when it opens it for writing
		_, err := tx.CreateBucket([]byte("logs"))
		return errors.Join(err, tx.DeleteBucket([]byte(layoutBucket)), tx.DeleteBucket([]byte(rowsBucket)))
	})
	for name, data := range map[string][]byte{
		"a short text":           []byte("hello\n"),
		"a long text":            bytes.Repeat([]byte("hello\n"), 10_000),
		"a snapshot":             snapshot(t, s.view),
		"another bbolt database": otherDatabase,
	} {
		must.ErrorIs(t, s.refusal(t, data), ErrForeign, must.Sprint(name))
	}
	_, err := Open(t.TempDir())
	must.ErrorIs(t, err, ErrForeign)
}

func TestANewerFileIsRefused(t *testing.T) {
	s := newSpecimen(t)
	newerLayout := s.edited(t, func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte(layoutBucket)).Put([]byte(layoutKey), encodeLayout(currentLayout+1))
	})
	must.ErrorIs(t, s.refusal(t, newerLayout), ErrNewer)

	newerRow := s.edited(t, func(tx *bbolt.Tx) error {
		key := []byte("future")
		return putValue(tx.Bucket([]byte(rowsBucket)), key, withChecksum(key, []byte("BRTr\x7f and what follows")))
	})
	err := s.refusal(t, newerRow)
	must.ErrorIs(t, err, ErrNewer)
	must.False(t, errors.Is(err, ErrCorrupt))

	newerBolt := slices.Clone(s.data)
	for id := range firstDataPage {
		header := s.header
		header.Page.ID = id
		header.Version++
		checksum := fnv.New64a()
		checksum.Write(encode(header)[pageHeaderSize : metaSize-checksumSize])
		header.Checksum = checksum.Sum64()
		copy(newerBolt[s.offset(id):], encode(header))
	}
	must.ErrorIs(t, s.refusal(t, newerBolt), ErrNewer)
}
