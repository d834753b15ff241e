// Package model is a second, naive statement of the rules in docs/rules.md, against which the store
// is tested. It has plain maps and linear scans, keeps no count that it can recount, and is meant to
// be read beside the rules.
//
// It takes the product's data types and commands and calls none of their rules: defaults,
// validation, sharing, topology and constraints are all written again here. Keep it so. What the rules
// leave open it takes from the product: tokens, incarnations, the ID that a template derives, and the
// choice among equal homes or pools. Its test takes -model.commands=N for a longer run, and -model.seed=S for a different one.
package model

import (
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Model is one state. Its exported methods never change it, but for those whose names
// begin with Name. The maps and slices inside specs, fingerprints and allocs are shared between
// states, and never written to.
type Model struct {
	index        uint64
	now          volume.Timestamp
	choice       int // which to take of several equals
	nodes        map[volume.NodeID]*node
	volumes      map[volume.Key]*record
	allocs       map[volume.AllocID]arrival
	claims       []*claims.Claim // oldest first
	pins         map[pinKey]volume.Ref
	attachments  map[site]*attachment
	due          map[call]*occurrence
	dueSince     map[call]volume.Timestamp
	snapshots    map[volume.Key]*snapshot
	cordons      map[statestore.Cordon]bool
	quotas       map[string]statestore.Quota
	pools        map[poolID]statestore.PoolInfo // but for Reserved
	owners       map[volume.Ref]owner
	dismissed    map[listing]string // the orphan's ID
	ended        []volume.AllocID   // oldest first
	incarnations []target           // every one that has been named
}

// New returns the empty state.
func New() *Model {
	return &Model{
		nodes:       map[volume.NodeID]*node{},
		volumes:     map[volume.Key]*record{},
		allocs:      map[volume.AllocID]arrival{},
		pins:        map[pinKey]volume.Ref{},
		attachments: map[site]*attachment{},
		due:         map[call]*occurrence{},
		snapshots:   map[volume.Key]*snapshot{},
		cordons:     map[statestore.Cordon]bool{},
		quotas:      map[string]statestore.Quota{},
		pools:       map[poolID]statestore.PoolInfo{},
		owners:      map[volume.Ref]owner{},
		dismissed:   map[listing]string{},
	}
}

// At returns a copy whose commands happen at the given index, in a batch that has no clock yet.
func (m *Model) At(index uint64) *Model {
	next := &Model{
		index:        index,
		nodes:        copies(m.nodes),
		volumes:      copies(m.volumes),
		allocs:       maps.Clone(m.allocs),
		claims:       slices.Clone(m.claims),
		pins:         maps.Clone(m.pins),
		attachments:  copies(m.attachments),
		due:          copies(m.due),
		dueSince:     maps.Clone(m.dueSince),
		snapshots:    copies(m.snapshots),
		cordons:      maps.Clone(m.cordons),
		quotas:       maps.Clone(m.quotas),
		pools:        maps.Clone(m.pools),
		owners:       maps.Clone(m.owners),
		dismissed:    maps.Clone(m.dismissed),
		ended:        slices.Clone(m.ended),
		incarnations: slices.Clone(m.incarnations),
	}
	for i, c := range m.claims {
		copied := *c
		next.claims[i] = &copied
	}
	return next
}

func copies[K comparable, V any](from map[K]*V) map[K]*V {
	to := make(map[K]*V, len(from))
	for key, value := range from {
		copied := *value
		to[key] = &copied
	}
	return to
}

// Apply returns the state after one command, at the same index. If the command is refused it
// returns m, and every reason that may be given.
func (m *Model) Apply(command statestore.Command) (*Model, Reasons) {
	next := m.At(m.index)
	next.now = m.now
	next.choice = m.choice
	refused := next.run(command)
	refused |= next.withinQuotas(m, command)
	if refused != none {
		return m, refused.foremost()
	}
	next.noteReady(m)
	next.settle()
	next.noteDoubt()
	next.noteLastUse(m)
	next.dropUnmade()
	next.deleteIdle()
	next.endReclaims(m)
	next.noteModifies()
	next.listSteps()
	next.expireAllocs()
	next.expireOwners()
	next.expireDismissals()
	return next, none
}

func where[T any](all []T, keep func(T) bool) []T {
	var kept []T
	for _, each := range all {
		if keep(each) {
			kept = append(kept, each)
		}
	}
	return kept
}
