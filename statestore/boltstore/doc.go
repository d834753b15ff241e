// Package boltstore keeps a [statestore.Store] in one file, so that it survives a crash.
//
//	store, err := boltstore.Open(path)
//	if err != nil {
//		return err
//	}
//	_, err = store.Apply(statestore.PutNode{Node: fingerprint.Node{ID: id}})
//	return errors.Join(err, store.Close())
//
// A commit returns once it is on the disk, and commits that arrive together share one write. Each is
// dated with the system clock. The file is a bbolt database. It holds volume secrets in the clear, so
// only its owner can read it.
package boltstore
