package model

import (
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// This file holds what the rules leave open, and so the model takes from the store.

// Choosing returns a copy whose next command takes the nth, wherever the rules leave a choice among equals.
func (m *Model) Choosing(n int) *Model {
	next := *m
	next.choice = n
	return &next
}

func pickAny[T any](m *Model, equals []T) T { return equals[m.choice%len(equals)] }

func pickBest[T any](m *Model, all []T, merit func(T) int64) T { return pickAny(m, best(all, merit)) }

// best returns those that have the greatest merit.
func best[T any](all []T, merit func(T) int64) []T {
	return where(all, func(one T) bool {
		return !slices.ContainsFunc(all, func(other T) bool { return merit(other) > merit(one) })
	})
}

// Name tells the model the token that the store chose for a newly due step, and reports whether it
// has such a step. The rules say when a token is new, not what it is.
func (m *Model) Name(step claims.Step) bool {
	c := call{kind: step.Token.Kind, volume: step.Token.Volume}
	if step.Volume.Spec.Kind == volume.CSI {
		c.node = step.Node
	}
	if step.Snapshot != nil {
		c = call{kind: step.Token.Kind, snapshot: step.Token.Volume}
	}
	if c.kind != claims.ExpandNode {
		c.alloc, c.request = step.Alloc, step.Request
	}
	if o := m.due[c]; o != nil && o.serial == 0 {
		o.serial = step.Token.Serial
		return true
	}
	return false
}

// NameIncarnation tells the model a volume's incarnation, and reports whether that is allowed: the one
// that it has or, if it is due a new one, one that no volume with its key has had.
func (m *Model) NameIncarnation(key volume.Key, incarnation uint64) bool {
	v := m.volumes[key]
	return v != nil && m.nameIncarnation(&v.status.Incarnation, target{key, incarnation})
}

// NameSnapshot is [Model.NameIncarnation] for a snapshot.
func (m *Model) NameSnapshot(key volume.Key, incarnation uint64) bool {
	s := m.snapshots[key]
	return s != nil && m.nameIncarnation(&s.status.Incarnation, target{key, incarnation})
}

func (m *Model) nameIncarnation(present *uint64, named target) bool {
	if *present != 0 {
		return *present == named.incarnation
	}
	if named.incarnation == 0 || slices.Contains(m.incarnations, named) {
		return false
	}
	*present = named.incarnation
	m.incarnations = append(m.incarnations, named)
	return true
}

// NameHome tells the model which home the store has on record, and ignores one that the rules do not
// allow. They leave open whether one that still lies inside the topology stays, and when a volume that has
// none comes to record one.
func (m *Model) NameHome(key volume.Key, chosen volume.Home) {
	v := m.volumes[key]
	allowed := v.homesToChoose
	v.homesToChoose = nil
	switch {
	case len(allowed) > 0:
		v.status.Home = allowed[0]
	case v.status.Home.Node != "" || chosen.Node == "":
	case v.owes == claims.Create:
		allowed = m.homesForCreate(v)
	default:
		allowed = []volume.Home{m.homeIn(v.spec.Plugin, v.status.Topology)}
	}
	for _, home := range allowed {
		if home.Node == chosen.Node && maps.Equal(home.Segments, chosen.Segments) {
			v.status.Home = home
		}
	}
}

// OwnWords stands for a message that the store itself words. Any text after it must be part of that message.
const OwnWords = "(the store's own words)"

// AnyWords stands for a message that the rules leave open. It may be empty.
const AnyWords = "(any words, or none)"
