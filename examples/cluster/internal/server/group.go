package server

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/specfile"
)

const maxReplicas = 1000

// group is a request for replicas that has passed validation.
type group struct {
	specfile.Group
	first    claims.Replica // replica 0
	override bool
}

func readGroup(r *request) (g group, err error) {
	var namespace string
	name := bodyName
	err = r.parameters(setters{"file": text(&name), "namespace": text(&namespace), "policy-override": boolean(&g.override)})
	if err != nil {
		return g, err
	}
	g.Group, err = specfile.ReadGroup(name, bytes.NewReader(r.body))
	if err != nil {
		return g, err
	}
	if g.Replicas > maxReplicas {
		return g, g.Locate(invalid("Replicas", fmt.Sprintf("is over %d", maxReplicas)))
	}
	g.first = claims.Replica{Namespace: cmp.Or(g.Namespace, namespace), Job: g.Job, Group: cmp.Or(g.Group.Group, "main")}.Normalized()
	return g, cmp.Or(g.first.Validate(), requireOneNamespace(g.first.Namespace))
}

func (g group) job() job { return job{namespace: g.first.Namespace, name: g.first.Job} }

func (g group) allocs(view *statestore.View) []claims.Alloc {
	return g.job().allocs(view, g.first.Group)
}

func (g group) replica(id volume.AllocID, index int) claims.Alloc {
	return claims.Alloc{ID: id, Namespace: g.first.Namespace, Job: g.first.Job, Group: g.first.Group, Index: index, Requests: g.Requests}
}

// template returns nil if the group has no such request, or that has no template.
func (g group) template(request string) *volume.Template {
	at := slices.IndexFunc(g.Requests, func(r volume.Request) bool { return r.Name == request })
	if at < 0 {
		return nil
	}
	return g.Requests[at].Template
}

// keeps reports whether an alloc is one that the group asks for. Its volumes can grow under it.
func (g group) keeps(old claims.Alloc) bool {
	return old.Index < g.Replicas && withoutSizes(old).Equal(withoutSizes(g.replica(old.ID, old.Index)))
}

func withoutSizes(alloc claims.Alloc) claims.Alloc {
	alloc = alloc.Normalized() // a deep copy
	for _, request := range alloc.Requests {
		if canGrow(request) {
			request.Template.MinBytes = 0
			request.Template.MaxBytes = 0
		}
	}
	return alloc
}

// canGrow is false of a scratch request, which gets a larger volume with its next alloc.
func canGrow(request volume.Request) bool { return request.Template != nil && !request.Scratch }

// retirement gives up the replicas that the group no longer asks for.
func (g group) retirement() statestore.Command {
	return statestore.Retire{Namespace: g.first.Namespace, Job: g.first.Job, Group: g.first.Group, FirstIndex: g.Replicas}
}

// growths bring the volumes that the group's replicas own up to the size of their templates.
func (g group) growths() (commands []statestore.Command) {
	for _, request := range g.Requests {
		if canGrow(request) && request.Template.MinBytes > 0 {
			commands = append(commands, statestore.GrowJob{
				Namespace: g.first.Namespace, Job: g.first.Job, Group: g.first.Group, Request: request.Name,
				MinBytes: request.Template.MinBytes, MaxBytes: request.Template.MaxBytes,
			})
		}
	}
	return commands
}
