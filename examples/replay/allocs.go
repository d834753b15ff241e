package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (a *words) allocID() volume.AllocID { return volume.AllocID(a.next("an alloc")) }

func (a *words) request(name string) volume.Request {
	parts := &words{rest: strings.Split(a.next("a request"), ",")}
	kind, source, _ := strings.Cut(parts.next("a source"), ":")
	request := volume.Request{
		Name: name, Source: source, ReadOnly: parts.flag("ro"), PerAlloc: parts.flag("per-alloc"), Sticky: parts.flag("sticky"),
		Scratch: parts.flag("scratch"),
	}
	parts.fail(request.Kind.UnmarshalText([]byte(kind)))
	if parts.flag("block") {
		request.Attachment = volume.BlockDevice
	}
	template := volume.Template{Plugin: volume.PluginID(parts.value("template")), MinBytes: parts.number("min"), Reclaim: parts.flag("reclaim")}
	if template.Plugin != "" || template.Reclaim {
		request.Template = &template
	}
	if len(parts.rest) > 0 {
		parts.fail(request.Access.UnmarshalText([]byte(parts.next("an access mode"))))
	}
	a.fail(parts.finish())
	return request
}

func (w *world) declare(a *words) (string, error) {
	name := a.next("an alloc")
	alloc := claims.Alloc{
		ID: volume.AllocID(name), Namespace: a.value("ns"), Job: cmp.Or(a.value("job"), name), Group: "g", Index: int(a.number("index")),
	}
	for len(a.rest) > 0 {
		request := a.request(fmt.Sprint("r", len(alloc.Requests)))
		if request.Template != nil && (request.Kind == volume.Host || request.Scratch) {
			request.Template.ID = name + "-" + request.Name // so that a scenario can name the volume
		}
		alloc.Requests = append(alloc.Requests, request)
	}
	w.allocs[name] = alloc
	return "", nil
}

func (w *world) declared(a *words) claims.Alloc {
	name := a.next("an alloc")
	alloc, found := w.allocs[name]
	if !found {
		a.fail(fmt.Errorf("alloc %.64q is not declared", name))
	}
	return alloc
}

// plan returns the open plan of that name, or for no name a new plan on the present state.
func (w *world) plan(a *words, name string) *feasibility.Plan {
	if plan := w.plans[name]; plan != nil {
		return plan
	}
	if name != "" {
		a.fail(fmt.Errorf("plan %.64q is not open", name))
	}
	return feasibility.NewPlan(w.store.View())
}

func (w *world) openPlan(a *words) (string, error) {
	w.plans[a.next("a plan")] = feasibility.NewPlan(w.store.View())
	return "", nil
}

func (w *world) commit(a *words) (string, error) {
	return w.apply(w.plan(a, a.next("a plan")).Commands()...)
}

func (w *world) feasible(a *words) (string, error) {
	alloc := w.declared(a)
	return list(slices.Collect(w.plan(a, a.value("in")).Match(alloc).Nodes())), nil
}

func (w *world) check(a *words) (string, error) {
	alloc, node := w.declared(a), a.node()
	return "", w.plan(a, a.value("in")).Match(alloc).Check(node)
}

func (w *world) place(a *words) (string, error) {
	alloc, node := w.declared(a), a.node()
	if name := a.value("in"); name != "" {
		return "", w.plan(a, name).Place(alloc, node)
	}
	return w.apply(statestore.Place{Alloc: alloc, Node: node})
}

func (w *world) stop(a *words) (string, error) {
	id := a.allocID()
	if name := a.value("in"); name != "" {
		return "", w.plan(a, name).Stop(id)
	}
	return w.apply(statestore.Stop{Alloc: id})
}

func (w *world) importAlloc(a *words) (string, error) {
	return w.apply(statestore.Import{Alloc: w.declared(a), Node: a.node()})
}

func (w *world) release(a *words) (string, error) {
	return w.apply(statestore.Release{Alloc: a.allocID()})
}

func (w *world) mount(a *words) (string, error) { return w.apply(statestore.Mount{Alloc: a.allocID()}) }

func (w *world) forget(a *words) (string, error) {
	return w.apply(statestore.Forget{Alloc: a.allocID()})
}

func (w *world) canStart(a *words) (string, error) {
	if w.store.View().CanStart(a.allocID()) {
		return "yes", nil
	}
	return "no", nil
}

func (w *world) unpin(a *words) (string, error) {
	return w.apply(statestore.Unpin{Replica: w.declared(a).Replica()})
}
