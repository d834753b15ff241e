package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// Place admits an alloc's claims on a node, with the volumes and pins that they make.
func (d *Draft) Place(alloc claims.Alloc, node volume.NodeID) error {
	var m Matcher
	m.Init(&d.State, alloc)
	if err := m.Check(node); err != nil || m.placed != nil {
		return err
	}
	row := &allocRow{alloc: m.alloc, node: node, claims: make([]*claimRow, 0, len(m.needs))}
	for i := range m.needs {
		n := &m.needs[i]
		ref, found := d.find(&row.alloc, n.request.Kind, n.source, node)
		if !found {
			ref = d.createFromTemplate(m.templateSpec(n), node)
		}
		c := d.newClaim(row, n.request, ref)
		// The claims that waited before this command still cannot be granted, so none is overtaken.
		if d.grantRefusal(c) == 0 {
			c.Phase = claims.Granted
		}
		d.addClaim(row, c)
	}
	d.putNewAlloc(row)
	return nil
}

// find returns the volume that a request finds from a node.
func (s *State) find(alloc *claims.Alloc, kind volume.Kind, source string, node volume.NodeID) (volume.Ref, bool) {
	if kind == volume.Host {
		ref, _, found := s.findHost(alloc.Namespace, node, source)
		return ref, found
	}
	key := volume.Key{Namespace: alloc.Namespace, ID: source}
	row := s.volume(key)
	return volume.Ref{Key: key}, row != nil && row.Spec.Kind == volume.CSI
}

func (d *Draft) createFromTemplate(spec volume.Spec, node volume.NodeID) volume.Ref {
	if spec.Kind == volume.Host {
		spec.Node = node
	} else if segments := d.node(node).print.CSINodes[spec.Plugin].Topology; len(segments) > 0 {
		spec.Topology = volume.Topology{segments}
	}
	d.addVolume(spec, volume.Created)
	return volume.Ref{Key: spec.Key()}
}

func (d *Draft) newClaim(row *allocRow, request *volume.Request, ref volume.Ref) *claimRow {
	c := &claimRow{Claim: claims.Claim{
		Volume: ref, Alloc: row.alloc.ID, Request: request.Name, Node: row.node,
		Serial: d.nextSerial(), Since: d.index, Phase: claims.Waiting,
		Kind: request.Kind, Capability: request.Capability(), ReadOnly: request.ReadOnly, Sticky: request.Sticky,
	}}
	if c.Kind == volume.CSI {
		c.Plugin = d.volume(ref.Key).Spec.Plugin
		report := d.node(row.node).print.CSINodes[c.Plugin]
		c.ExternalNodeID, c.Stages, c.Attaches = report.ExternalNodeID, report.Stages, d.plugin(c.Plugin).totals.Attaches()
	}
	return c
}

// addClaim indexes a new claim of a row that is not yet written, and pins it if it is sticky.
func (d *Draft) addClaim(row *allocRow, c *claimRow) {
	row.claims = append(row.claims, c)
	d.indexClaim(nil, c)
	if c.Sticky {
		if pin := (&pinRow{claims.Pin{Replica: row.alloc.Replica(), Request: c.Request, Volume: c.Volume}}); d.pins.Find(pin.key()) == nil {
			d.indexPin(pin, true)
		}
	}
	d.settleGrowth(c)
}

// putNewAlloc keeps nothing for an alloc with no requests.
func (d *Draft) putNewAlloc(row *allocRow) {
	if len(row.claims) > 0 {
		d.putAlloc(row)
	}
}

// Import records an alloc that already runs. Mounts are by request name.
func (d *Draft) Import(alloc claims.Alloc, node volume.NodeID, mounts map[string]claims.Mounted) error {
	if err := validateImport(&alloc, mounts); err != nil {
		return err
	}
	if err := d.requireNode(node); err != nil {
		return err
	}
	row := &allocRow{alloc: alloc.Normalized(), node: node}
	switch placed := d.allocs.Get(alloc.ID); {
	case placed != nil && placed.node == node && placed.repeatedBy(&row.alloc):
		return nil
	case placed != nil:
		return &volume.Refusal{Reason: volume.AllocExists, Node: placed.node, Holders: []volume.AllocID{alloc.ID}}
	case d.node(node).fenced:
		return &volume.Refusal{Reason: volume.NodeNotReady, Node: node, Detail: d.node(node).describe()}
	}
	for i := range row.alloc.Requests {
		request := &row.alloc.Requests[i]
		ref, found := d.find(&row.alloc, request.Kind, request.SourceFor(alloc.Index), node)
		refusal := &volume.Refusal{Reason: volume.VolumeMissing}
		if found {
			refusal = d.importClaim(row, request, ref, mounts)
		}
		if refusal != nil {
			refusal.Request, refusal.Volume, refusal.Node = request.Name, ref, node
			return refusal
		}
	}
	// A volume that is now on the node takes no slot, so a claim that waited for one may go ahead.
	d.freedNodes = append(d.freedNodes, node)
	d.putNewAlloc(row)
	for _, c := range row.claims {
		if c.mounted() {
			d.adoptMount(c, mounts[c.Request])
		}
	}
	d.grantFreed()
	return nil
}

func (d *Draft) importClaim(row *allocRow, request *volume.Request, ref volume.Ref, mounts map[string]claims.Mounted) *volume.Refusal {
	entry, c := d.entry(ref), d.newClaim(row, request, ref)
	c.Phase = claims.Granted
	pin := d.pins.Get(pinKey(row.alloc.Replica(), request.Name))
	switch {
	case entry.row != nil && entry.row.Status.State == volume.Deleting:
		return &volume.Refusal{Reason: volume.VolumeNotReady, Detail: describeState(entry.row)}
	case !entry.live.Admits(&c.Claim) || !entry.holding.Admits(&c.Claim):
		return &volume.Refusal{Reason: volume.InUse, Holders: entry.rivals(c.Usage(), c.Node, func(claims.Phase) bool { return true })}
	case request.Sticky && !pinAllows(request, pin != nil, pin != nil && pin.Volume == ref, entry.pins.Len() > 0):
		return &volume.Refusal{Reason: volume.Pinned, Detail: entry.describePins(pin)}
	}
	if mount, mounted := mounts[request.Name]; mounted {
		if attachment := entry.sites.Get(c.Node).attachment; attachment != nil && attachment.undoing() {
			return &volume.Refusal{Reason: volume.InUse, Detail: "the volume is being detached from the node"}
		}
		if c.Stages && mount.StagingPath == "" {
			return &volume.Refusal{Reason: volume.Invalid, Detail: "its mount needs a StagingPath, since the plugin stages"}
		}
		c.Stages, c.Mount, c.Path = mount.StagingPath != "", claims.Published, mount.TargetPath
	}
	d.addClaim(row, c)
	return nil
}

func validateImport(alloc *claims.Alloc, mounts map[string]claims.Mounted) error {
	var bad volume.FieldErrors
	bad.Nest("", alloc.Validate())
	if bad.Add("Mounts", check.Count(len(mounts), check.MaxRequests)); len(bad) > 0 {
		return bad.Err()
	}
	for _, name := range slices.Sorted(maps.Keys(mounts)) {
		mount, path := mounts[name], fmt.Sprintf("Mounts[%.64q]", name)
		named := slices.ContainsFunc(alloc.Requests, func(r volume.Request) bool { return r.Name == name && r.Kind == volume.CSI })
		bad.Add(path, check.If(!named, "names no CSI request"))
		bad.Add(path+".TargetPath", check.If(mount.TargetPath == "", "is required"))
		bad.Add(path+".TargetPath", check.Text(mount.TargetPath))
		bad.Add(path+".StagingPath", check.Text(mount.StagingPath))
		bad.Add(path+".PublishContext", check.Map(mount.PublishContext))
	}
	return bad.Err()
}
