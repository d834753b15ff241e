package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// AllocRow is an alloc with its claims. It exists for as long as the alloc has one.
type AllocRow struct {
	Alloc  claims.Alloc
	Node   volume.NodeID
	Claims []*ClaimRow // oldest first
}

// Kind implements [Row].
func (*AllocRow) Kind() Kind { return AllocKind }

// Key implements [Row].
func (r *AllocRow) Key() string { return AllocKind.prefix() + string(r.Alloc.ID) }

// Live reports whether all the alloc's claims are live.
func (r *AllocRow) Live() bool {
	return !slices.ContainsFunc(r.Claims, func(c *ClaimRow) bool { return !c.Phase.Live() })
}

// CanStart reports whether no claim keeps the alloc from starting.
func (r *AllocRow) CanStart() bool { return !slices.ContainsFunc(r.Claims, (*ClaimRow).BlocksStart) }

func (r *AllocRow) code(c *wire.Coder) {
	defer c.Record("an alloc's row").End()
	wire.Alloc(c, &r.Alloc)
	wire.String(c, &r.Node)
	wire.List(c, &r.Claims, func(c *wire.Coder, claim **ClaimRow) {
		if c.Reading() {
			*claim = &ClaimRow{Claim: claims.Claim{Alloc: r.Alloc.ID, Node: r.Node}}
		}
		(*claim).code(c)
	})
	c.EndOfFormat1()
}

func (r *AllocRow) indexed(s *State) Row { return rowOrNil(s.Alloc(r.Alloc.ID)) }

func (r *AllocRow) check(s *State) error {
	err := cmp.Or(
		requireKeyParts(string(r.Alloc.ID), r.Alloc.Namespace, string(r.Node)),
		require(len(r.Claims) > 0, "it has no claims"),
		require(len(r.Claims) <= len(r.Alloc.Requests), "it has more claims than requests"),
	)
	if err != nil {
		return err
	}
	for i := range r.Claims {
		if err := s.checkClaim(r, i); err != nil {
			return fmt.Errorf("claim %.80q: %w", r.Claims[i].Request, err)
		}
	}
	return nil
}

func (r *AllocRow) checkLinks(s *State) error {
	for _, c := range r.Claims {
		if err := s.checkAttachmentOf(c.Volume.Key, c.Node, s.Current(c)); err != nil {
			return err
		}
	}
	return nil
}

func (r *AllocRow) insert(d *Draft) {
	for _, c := range r.Claims {
		d.indexClaim(nil, c)
	}
	d.putAlloc(nil, r)
}

func (r *AllocRow) withdraw(d *Draft, _ Row) {
	old := d.Alloc(r.Alloc.ID)
	for _, c := range old.Claims {
		d.indexClaim(c, nil)
	}
	d.putAlloc(old, nil)
}

func diffAllocs(before, after *State, found *differences) {
	before.allocs.Diff(after.allocs, diffRows[volume.AllocID, AllocRow](found))
}

// Alloc returns the row of an alloc that has claims, or nil.
func (s *State) Alloc(id volume.AllocID) *AllocRow { return s.allocs.Get(id) }

// Live reports whether an alloc has claims, and all are live.
func (s *State) Live(id volume.AllocID) bool {
	row := s.Alloc(id)
	return row != nil && row.Live()
}

// CanStart reports whether an alloc has claims, all granted, and published if it mounted them.
func (s *State) CanStart(id volume.AllocID) bool {
	row := s.Alloc(id)
	return row != nil && row.CanStart()
}

// putAlloc replaces an alloc's row, and leaves its claims to the caller. Either row may be nil.
func (d *Draft) putAlloc(old, row *AllocRow) {
	id := cmp.Or(row, old).Alloc.ID
	d.record(rowOrNil(old), rowOrNil(row))
	d.allocs = d.allocs.SetOrDelete(id, row, row != nil)
	d.touch(AllocTopic(id))
}

// AllocInfo is the twin of statestore.AllocInfo, which documents its fields.
type AllocInfo struct {
	claims.Alloc
	Node   volume.NodeID
	Claims []claims.Claim
}

// Info returns a copy of what the row says.
func (r *AllocRow) Info() AllocInfo {
	info := AllocInfo{Alloc: r.Alloc.Normalized(), Node: r.Node}
	for _, c := range r.Claims {
		info.Claims = append(info.Claims, c.Claim)
	}
	return info
}
