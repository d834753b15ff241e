package state

import (
	"bytes"
	"fmt"
	"iter"
	"strings"

	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// Backend is one immutable version of the stored rows. statestore.Backend states the contract.
type Backend interface {
	Get(key string) Row
	Scan(from string) iter.Seq2[string, Row]
	With(changes []Change) (Backend, error)
}

// Backend returns the rows as of the last commit.
func (s *State) Backend() Backend { return s.backend }

// Rows yields every row, in the order of their keys.
func (s *State) Rows() iter.Seq[Row] { return valuesOf(s.backend.Scan("")) }

// Change writes a row, or deletes the key if Row is nil.
type Change struct {
	Key string
	Row Row
}

// Row is one immutable fact.
type Row interface {
	Kind() Kind
	// Key begins with the prefix of the row's kind.
	Key() string

	code(*wire.Coder)
	// indexed returns the row that a state's index has under this row's key, or nil.
	indexed(*State) Row
	// check reports what keeps the row from being inserted. It may rely on rows of earlier kinds, but for nodes. It
	// asks about structure only, and never what a rule would make of the row today.
	check(*State) error
	insert(*Draft)
	// withdraw takes the row out of the index. Its successor, if not nil, is about to be inserted.
	withdraw(d *Draft, successor Row)
}

// linked is a row that rows of later kinds depend on.
type linked interface {
	// checkLinks is asked once all rows are in, of each that was inserted or withdrawn.
	checkLinks(*State) error
}

// Kind says what a row is about. Rows are inserted in the order of their kinds.
type Kind uint8

// The kinds. They are stored, so a new one goes at the end.
const (
	CountersKind Kind = iota + 1
	NodeKind
	VolumeKind
	PinKind
	AllocKind
	AttachmentKind
	EndedKind
	DismissalKind
	StaticOwnerKind
	SnapshotKind
	CordonKind
	QuotaKind
	PoolKind
)

// kindTable has what there is to know of each kind, apart from its rows' methods.
var kindTable = [...]struct {
	name  string
	blank func() Row
	diff  func(before, after *State, found *differences)
}{
	CountersKind:    {"counters", func() Row { return new(CountersRow) }, diffCounters},
	NodeKind:        {"node", func() Row { return new(NodeRow) }, diffNodes},
	VolumeKind:      {"volume", func() Row { return new(VolumeRow) }, diffVolumes},
	PinKind:         {"pin", func() Row { return new(PinRow) }, diffPins},
	AllocKind:       {"alloc", func() Row { return new(AllocRow) }, diffAllocs},
	AttachmentKind:  {"attachment", func() Row { return new(AttachmentRow) }, diffAttachments},
	EndedKind:       {"ended", func() Row { return new(EndedRow) }, diffEnded},
	DismissalKind:   {"dismissal", func() Row { return new(DismissalRow) }, diffDismissals},
	StaticOwnerKind: {"static-owner", func() Row { return new(StaticOwnerRow) }, diffStaticOwners},
	SnapshotKind:    {"snapshot", func() Row { return new(SnapshotRow) }, diffSnapshots},
	CordonKind:      {"cordon", func() Row { return new(CordonRow) }, diffCordons},
	QuotaKind:       {"quota", func() Row { return new(QuotaRow) }, diffQuotas},
	PoolKind:        {"pool", func() Row { return new(PoolRow) }, diffPools},
}

func (k Kind) known() bool { return k > 0 && int(k) < len(kindTable) }

// String returns the name in lower case.
func (k Kind) String() string {
	if !k.known() {
		return fmt.Sprintf("unknown(%d)", uint8(k))
	}
	return kindTable[k].name
}

// prefixes has the first byte of each kind's keys, in ascending order.
const prefixes = " 0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"

func (k Kind) prefix() string { return prefixes[k : k+1] }

// separator sorts before every byte of an ID, so joined keys sort by their parts.
const separator = "\x01"

func joinKey(k volume.Key) string { return k.Namespace + separator + k.ID }

// CodeRow writes a row after the prefix of its kind, or reads one.
func CodeRow(c *wire.Coder, row *Row) {
	var prefix string
	if !c.Reading() {
		prefix = (*row).Kind().prefix()
	}
	wire.String(c, &prefix)
	if c.Reading() {
		if len(prefix) != 1 {
			c.Fail()
			return
		}
		kind := Kind(strings.Index(prefixes, prefix))
		if !kind.known() {
			c.Unknown(fmt.Sprintf("a kind of row, with the prefix %q,", prefix))
			return
		}
		*row = kindTable[kind].blank()
	}
	(*row).code(c)
}

// sameRow reports whether two rows of one kind, either of which may be nil, say the same.
func sameRow(a, b Row) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	var first, second wire.Scratch
	a.code(first.Start())
	b.code(second.Start())
	return bytes.Equal(first.Written(), second.Written())
}

// rowOrNil keeps a nil pointer from becoming a Row that is not nil.
func rowOrNil[T any, P interface {
	*T
	Row
}](row P) Row {
	if row == nil {
		return nil
	}
	return row
}
