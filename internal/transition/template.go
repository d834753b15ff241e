package transition

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// createFromTemplate adds the volume that a request makes where its alloc lands.
func (d *Draft) createFromTemplate(spec volume.Spec, alloc *state.AllocRow, request *volume.Request) volume.Ref {
	var nodes volume.Topology
	if spec.Kind == volume.Host {
		spec.Node = alloc.Node
	} else if segments := d.state.Node(alloc.Node).Reports().CSINodes[spec.Plugin].Topology; len(segments) > 0 {
		nodes = volume.Topology{segments}
		spec.Topology, spec.Preferred = startingFrom(segments, spec.Topology, spec.Preferred)
	}
	row := d.newVolume(spec, volume.Created)
	if len(row.Status.Topology) > len(nodes) {
		row.Status.Topology = nodes // until its plugin says how much further it reaches
	}
	if alloc.Alloc.Job != "" && d.state.Has(rules.Owners) {
		row.Status.Owner = alloc.Alloc.Replica()
		row.Status.OwnerRequest = request.Name
	}
	row.Status.Reclaim = request.Template.Reclaim
	row.Status.DeleteWhenIdle = request.Scratch
	if d.state.Has(rules.FailedCreates) {
		row.Disposable = true
	}
	if spec.Kind == volume.CSI && d.state.Has(rules.Homes) {
		row.Allowed = allowedBy(request.Template)
	}
	d.putVolume(nil, row)
	return volume.Ref{Key: spec.Key()}
}

// startingFrom returns what to ask of a plugin for a template's volume: its node's place first, and then
// the template's places, in which a plugin that replicates may put further copies.
func startingFrom(node volume.Segments, required, preferred volume.Topology) (_, _ volume.Topology) {
	if len(required)+len(preferred) == 0 {
		return volume.Topology{node}, nil
	}
	if len(required) == 0 {
		required = preferred
	}
	withNodeFirst := func(places volume.Topology) volume.Topology {
		others := slices.DeleteFunc(slices.Clone(places), func(place volume.Segments) bool { return maps.Equal(place, node) })
		return append(volume.Topology{node}, others...)
	}
	return withNodeFirst(required), withNodeFirst(preferred)
}

// allowedBy returns where a template lets a CSI volume be, with one empty entry for everywhere.
func allowedBy(template *volume.Template) volume.Topology {
	if len(template.Topology) == 0 {
		return volume.Topology{nil}
	}
	return template.Topology
}

// couldNeverBeUsed reports whether a template's volume has failed with nothing on it and nobody waiting,
// so that it would only tie its replica to a node that cannot make it.
func (d *Draft) couldNeverBeUsed(row *state.VolumeRow) bool {
	return row.Disposable && row.Status.State == volume.Failed && !row.MayExist && !d.state.VolumeEntry(row.ID()).Claimed()
}
