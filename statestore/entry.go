package statestore

import (
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/wire"
)

// Version identifies a state. Two leaders can each reach one index, so it also has a hash of every
// change that led there. The zero value is the version of an empty store.
type Version struct {
	Index uint64
	Hash  [16]byte
}

// Version identifies the view's state.
func (v *View) Version() Version { return Version(v.state().Version()) }

// Entry is what one commit changed. It is immutable, and may be kept.
type Entry struct{ entry *state.Entry }

// noEntry stands in for the contents of a zero Entry. Nothing writes to it.
var noEntry state.Entry

func (e Entry) contents() *state.Entry {
	if e.entry == nil {
		return &noEntry
	}
	return e.entry
}

// Base identifies the state that the commit was decided on.
func (e Entry) Base() Version { return Version(e.contents().Base) }

// Version identifies the state that the commit gives.
func (e Entry) Version() Version { return Version(e.contents().Version()) }

// Changes returns the rows to write and delete, in the order of their keys, with no key twice. The
// counters are always the first.
func (e Entry) Changes() []Change { return publicChanges(e.contents().Changes) }

// MarshalBinary returns a versioned, checksummed encoding, secrets included. Every later release can
// decode it. Only a zero Entry gives an error.
func (e Entry) MarshalBinary() ([]byte, error) {
	if e.entry == nil {
		return nil, wire.Entry.Refuse("is empty")
	}
	return wire.Entry.Encode(e.entry.Code), nil
}

// DecodeEntry undoes [Entry.MarshalBinary]. Data that is truncated or corrupt, or that holds something
// from a newer release, is [volume.Invalid].
func DecodeEntry(data []byte) (Entry, error) {
	entry := new(state.Entry)
	if err := wire.Entry.Decode(data, entry.Code); err != nil {
		return Entry{}, err
	}
	return Entry{entry}, nil
}
