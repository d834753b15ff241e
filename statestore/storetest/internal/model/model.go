// Package model is a second, naive statement of the rules in docs/rules.md, against which the store
// is tested. It has plain maps and linear scans, keeps no count that it can recount, and is meant to
// be read beside the rules.
//
// It takes the product's data types and commands and calls none of their rules: defaults,
// validation, sharing, topology and constraints are all written again here. Keep it so. What the rules
// leave open it takes from the product: tokens, incarnations, the ID that a template derives, and the
// choice among equal homes. Its test takes -model.commands=N for a longer run, and -model.seed=S for a different one.
package model

import (
	"fmt"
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
	nodes        map[volume.NodeID]*node
	volumes      map[volume.Key]*record
	allocs       map[volume.AllocID]arrival
	claims       []*claims.Claim // oldest first
	pins         map[pinKey]volume.Ref
	attachments  map[site]*attachment
	due          map[call]*occurrence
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
		owners:      map[volume.Ref]owner{},
		dismissed:   map[listing]string{},
	}
}

// At returns a copy whose commands happen at the given index.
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
	refused := next.run(command)
	if refused != none {
		return m, refused.foremost()
	}
	next.noteReady(m)
	next.settle()
	next.noteDoubt()
	next.dropUnmade()
	next.listSteps()
	next.expireAllocs()
	next.expireOwners()
	next.expireDismissals()
	return next, none
}

// run may leave a refused command half done.
func (m *Model) run(command statestore.Command) Reasons {
	switch c := command.(type) {
	case statestore.PutNode:
		return m.putNode(c.Node)
	case statestore.SetNodeStatus:
		return m.setNodeStatus(c.Node, c.Status)
	case statestore.RemoveNode:
		return m.removeNode(c.Node)
	case statestore.FenceNode:
		return m.fence(c.Node, c.Epoch, c.Off)
	case statestore.UnfenceNode:
		return m.unfence(c.Node, c.Epoch)
	case statestore.Remount:
		return m.remount(c.Node, c.Plugin)
	case statestore.DismissOrphan:
		return m.dismiss(listing{c.Node, c.Name}, c.ID)
	case statestore.CreateVolume:
		return m.add(c.Spec, volume.Created)
	case statestore.RegisterVolume:
		return m.add(c.Spec, volume.Registered)
	case statestore.UpdateVolume:
		return m.update(c)
	case statestore.SetTopology:
		return m.setTopology(target{fullKey(c.Volume), c.Incarnation}, c.Topology)
	case statestore.MoveVolume:
		return m.move(target{fullKey(c.Volume), c.Incarnation}, c.Number, c.Node, c.Path)
	case statestore.RecoverVolume:
		if c.AcceptLoss {
			return m.acceptLoss(target{fullKey(c.Volume), c.Incarnation})
		}
		return m.recoverVolume(target{fullKey(c.Volume), c.Incarnation})
	case statestore.DeleteVolume:
		return m.delete(target{fullKey(c.Volume), c.Incarnation}, c.Force)
	case statestore.DeregisterVolume:
		return m.deregister(target{fullKey(c.Volume), c.Incarnation}, c.Force, c.Abandon)
	case statestore.Place:
		return m.place(fullAlloc(c.Alloc), c.Node)
	case statestore.Import:
		return m.importAlloc(fullAlloc(c.Alloc), c.Node, c.Mounts)
	case statestore.Stop:
		return m.eachClaim(c.Alloc, m.stop)
	case statestore.Release:
		return m.eachClaim(c.Alloc, m.release)
	case statestore.Forget:
		delete(m.allocs, c.Alloc) // so that it does not end
		return m.eachClaim(c.Alloc, m.forget)
	case statestore.Mount:
		return m.eachClaim(c.Alloc, mount)
	case statestore.Pin:
		return m.pin(c.Pin, c.Incarnation)
	case statestore.Unpin:
		return m.unpin(fullReplica(c.Replica))
	case statestore.UnpinJob:
		return m.unpinJob(namespace(c.Namespace), c.Job)
	case statestore.Disown:
		return m.disown(c.Volume, c.Incarnation)
	case statestore.DisownJob:
		return m.disownJob(namespace(c.Namespace), c.Job)
	case statestore.CompleteStep:
		return m.complete(c)
	case statestore.FailStep:
		return m.fail(c.Token, c.Failure)
	case statestore.RetryStep:
		return m.retry(c.Token)
	case nil:
		return because(volume.Invalid)
	}
	panic(fmt.Sprintf("model: no rule for %T", command))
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
