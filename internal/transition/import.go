package transition

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Import records an alloc that already runs. Mounts are by request name.
func (d *Draft) Import(alloc claims.Alloc, node volume.NodeID, mounts map[string]claims.Mounted) error {
	if err := d.validateImport(&alloc, mounts); err != nil {
		return err
	}
	if err := admit.RequireNode(d.state, node); err != nil {
		return err
	}
	row := &state.AllocRow{Alloc: alloc.Normalized(), Node: node}
	placed := d.state.Alloc(alloc.ID)
	if placed != nil && placed.Node == node && admit.Repeats(&row.Alloc, placed) && runsWith(placed, mounts) {
		return nil
	}
	if err := d.requireStagingPaths(row, mounts); err != nil {
		return err
	}
	if placed != nil {
		return &volume.Refusal{
			Reason: volume.AllocExists, Node: placed.Node, Holders: []volume.AllocID{alloc.ID},
			Detail: "the store's claims do not say the same: to replace them, forget and import the alloc in one batch",
		}
	}
	if err := admit.RequireUnfenced(d.state, node); err != nil {
		return err
	}
	for i := range row.Alloc.Requests {
		c, err := d.importedClaim(row, &row.Alloc.Requests[i], mounts)
		if err != nil {
			return err
		}
		row = d.admitClaim(row, c)
		d.keepForImport(c.Volume)
		if scratch := d.state.Entry(c.Volume).Row; madeAsScratch(scratch, &row.Alloc, &row.Alloc.Requests[i]) {
			d.markForDeletion(scratch)
		}
	}
	d.draft.UnmarkEnded(alloc.ID)
	if len(row.Claims) > 0 {
		d.draft.NoteImport(row.Claims[0].Serial)
	}
	d.forEachClaim(row.Claims, func(c *state.ClaimRow) {
		if mount, mounted := mounts[c.Request]; mounted {
			d.adoptMount(c, mount)
		}
	})
	return nil
}

// madeAsScratch reports whether the volume that an imported request finds is known to be that request's scratch
// volume. An ID that was derived from the request shows that, but one that its template gives could be anybody's.
func madeAsScratch(row *state.VolumeRow, alloc *claims.Alloc, request *volume.Request) bool {
	switch {
	case !request.Scratch:
		return false
	case row.Status.Owner == claims.Replica{}:
		return request.Template.ID == ""
	}
	return row.Status.Owner == alloc.Replica() && row.Status.OwnerRequest == request.Name
}

// keepForImport records that a volume may have data, since an alloc runs on it.
func (d *Draft) keepForImport(ref volume.Ref) {
	if old := d.state.Entry(ref).Row; old != nil && old.Disposable {
		row := *old
		row.Disposable = false
		d.putVolume(old, &row)
	}
}

// runsWith reports whether an alloc's claims say what an import with these mounts would.
func runsWith(row *state.AllocRow, mounts map[string]claims.Mounted) bool {
	return !slices.ContainsFunc(row.Claims, func(c *state.ClaimRow) bool {
		mount, mounted := mounts[c.Request]
		return c.Phase != claims.Granted || mounted && c.Path != mount.TargetPath
	})
}

// importedClaim returns the granted claim that a request of a running alloc makes.
func (d *Draft) importedClaim(row *state.AllocRow, request *volume.Request, mounts map[string]claims.Mounted) (*state.ClaimRow, error) {
	ref, found := admit.FindVolume(d.state, &row.Alloc, request, row.Node)
	if !found {
		return nil, &volume.Refusal{Reason: volume.VolumeMissing, Request: request.Name, Volume: ref, Node: row.Node}
	}
	c := d.newClaim(row, request, ref)
	d.markGranted(c)
	if mount, mounted := mounts[request.Name]; mounted {
		c.Mount = claims.Published
		c.Path = mount.TargetPath
		c.Stages = mount.StagingPath != ""
	}
	if claimed := d.state.Entry(ref).Row; claimed != nil && c.Kind == volume.Host {
		c.DataInDoubt = admit.DataInDoubt(d.state, claimed)
	}
	if refusal := admit.RequireImportable(d.state, &row.Alloc, request, c); refusal != nil {
		refusal.Request = request.Name
		refusal.Volume = ref
		refusal.Node = row.Node
		return nil, refusal
	}
	return c, nil
}

func (d *Draft) requireStagingPaths(row *state.AllocRow, mounts map[string]claims.Mounted) error {
	var bad volume.FieldErrors
	reports := d.state.Node(row.Node).Reports()
	for _, request := range row.Alloc.Requests {
		mount, mounted := mounts[request.Name]
		ref, found := admit.FindVolume(d.state, &row.Alloc, &request, row.Node)
		if mounted && found && mount.StagingPath == "" && reports.CSINodes[d.state.Volume(ref.Key).Spec.Plugin].Stages {
			bad.Add(fmt.Sprintf("Mounts[%.64q].StagingPath", request.Name), "is required, since the plugin stages")
		}
	}
	return bad.Err()
}

func (d *Draft) validateImport(alloc *claims.Alloc, mounts map[string]claims.Mounted) error {
	var bad volume.FieldErrors
	budget := admit.BudgetOf(d.state)
	_, err := alloc.Compile(&budget)
	d.tally.Add(budget.Spent())
	bad.Nest("", admit.Valid(d.state, err))
	bad.Add("Mounts", check.Count(len(mounts), check.MaxRequests))
	if len(bad) > 0 {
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
