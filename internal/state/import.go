package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// Import records an alloc that already runs. Mounts are by request name.
func (d *Draft) Import(alloc claims.Alloc, node volume.NodeID, mounts map[string]claims.Mounted) error {
	if err := validateImport(&alloc, mounts); err != nil {
		return err
	}
	if err := d.requireNode(node); err != nil {
		return err
	}
	row := &allocRow{alloc: alloc.Normalized(), node: node}
	switch placed, unstaged := d.allocs.Get(alloc.ID), d.requireStagingPaths(row, mounts); {
	case placed != nil && placed.node == node && placed.repeatedBy(&row.alloc) && placed.runsWith(mounts):
		return nil
	case unstaged != nil:
		return unstaged
	case placed != nil:
		return &volume.Refusal{
			Reason: volume.AllocExists, Node: placed.node, Holders: []volume.AllocID{alloc.ID},
			Detail: "the store's claims do not say the same: to replace them, forget and import the alloc in one batch",
		}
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
	if d.journal != nil && len(row.claims) > 0 {
		d.journal.imported = append(d.journal.imported, row.claims[0].Serial)
	}
	for _, c := range row.claims {
		if c.mounted() {
			d.adoptMount(c, mounts[c.Request])
		}
	}
	d.grantFreed()
	return nil
}

// runsWith reports whether the claims say what an import with these mounts would.
func (r *allocRow) runsWith(mounts map[string]claims.Mounted) bool {
	return !slices.ContainsFunc(r.claims, func(c *claimRow) bool {
		mount, mounted := mounts[c.Request]
		return c.Phase != claims.Granted || mounted && c.Path != mount.TargetPath
	})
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
		c.Stages, c.Mount, c.Path = mount.StagingPath != "", claims.Published, mount.TargetPath
	}
	d.addClaim(row, c)
	return nil
}

func (s *State) requireStagingPaths(row *allocRow, mounts map[string]claims.Mounted) error {
	var bad volume.FieldErrors
	for _, request := range row.alloc.Requests {
		mount, mounted := mounts[request.Name]
		ref, found := s.find(&row.alloc, request.Kind, request.SourceFor(row.alloc.Index), row.node)
		if mounted && found && mount.StagingPath == "" && s.node(row.node).print.CSINodes[s.volume(ref.Key).Spec.Plugin].Stages {
			bad.Add(fmt.Sprintf("Mounts[%.64q].StagingPath", request.Name), "is required, since the plugin stages")
		}
	}
	return bad.Err()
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
