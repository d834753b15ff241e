package bench

import (
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/boltstore"
)

const durableWriters = 64

// backUp returns the path of a file that holds the fleet.
func (f *fleet) backUp(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "volumes.db")
	expect(b, nil, boltstore.Backup(f.store.View(), path))
	return path
}

func (f *fleet) onDisk(b *testing.B) *statestore.Store {
	store, err := boltstore.Open(f.backUp(b))
	expect(b, nil, err)
	b.Cleanup(func() { expect(b, nil, store.Close()) })
	return store
}

func durableOne(b *testing.B, f *fleet) { cycle(b, f, f.onDisk(b), f.shape.fresh) }

// durableMany shares its claim cycles among many writers, so its time is for one cycle of any.
func durableMany(b *testing.B, f *fleet) {
	store := f.onDisk(b)
	var writers sync.WaitGroup
	var cycles atomic.Int64
	var naming sync.Mutex
	b.ResetTimer()
	for range durableWriters {
		writers.Go(func() {
			for i := int(cycles.Add(1)); i <= b.N; i = int(cycles.Add(1)) {
				naming.Lock()
				a := f.anew(f.shape.shared)
				naming.Unlock()
				placed, err := store.Apply(statestore.Place{Alloc: a, Node: f.inZoneZero(i)})
				if err == nil {
					_, err = store.Apply(statestore.Release{Alloc: a.ID})
				}
				if err != nil || len(placed.Startable) != 1 {
					b.Errorf("a cycle started %v, and gave the error %v", placed.Startable, err)
				}
			}
		})
	}
	writers.Wait()
	b.StopTimer()
}

// write sets a key, or deletes it if the value is nil.
type write struct{ key, value []byte }

// durableBare is the baseline of durable-one. It makes the same writes to the same file, in two transactions
// of bbolt's own, and times nothing else.
func durableBare(b *testing.B, f *fleet) {
	db, err := bbolt.Open(f.backUp(b), 0o600, nil)
	expect(b, nil, err)
	defer func() { expect(b, nil, db.Close()) }()
	store := f.clone(b)
	for i := 0; b.Loop(); i++ {
		b.StopTimer()
		a := f.anew(f.shape.fresh)
		placing := writesOf(b, store, statestore.Place{Alloc: a, Node: f.inZoneZero(i)})
		releasing := writesOf(b, store, statestore.Release{Alloc: a.ID})
		b.StartTimer()
		expect(b, nil, transact(db, placing))
		expect(b, nil, transact(db, releasing))
	}
}

// writesOf commits a command, and returns the rows that it changed.
func writesOf(b *testing.B, store *statestore.Store, command statestore.Command) (writes []write) {
	staged, err := store.Stage(command)
	expect(b, nil, err)
	for _, change := range staged.Entry().Changes() {
		w := write{key: []byte(change.Key)}
		if !change.Delete {
			w.value, err = change.Row.MarshalBinary()
			expect(b, nil, err)
		}
		writes = append(writes, w)
	}
	_, err = staged.Commit()
	expect(b, nil, err)
	return writes
}

func transact(db *bbolt.DB, writes []write) error {
	return db.Update(func(tx *bbolt.Tx) (err error) {
		rows := tx.Bucket([]byte("berth-rows"))
		for _, w := range writes {
			if w.value == nil {
				err = rows.Delete(w.key)
			} else {
				err = rows.Put(w.key, w.value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
