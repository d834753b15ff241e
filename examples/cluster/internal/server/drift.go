package server

import (
	"fmt"
	"maps"
	"strings"

	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// A template describes a volume that is yet to be made. This file has what a group does about the
// volumes that were made before its file changed.

// requireReclaimIsMeant keeps a file that no longer says Reclaim from deleting what an earlier one made.
func (g group) requireReclaimIsMeant(changes []volumeChange) error {
	for _, change := range changes {
		template := g.template(change.after.Status.OwnerRequest)
		if change.reclaims() && (template == nil || !template.Reclaim) {
			const detail = `it was made with Reclaim, which the file no longer says, so retiring its replica would delete it: ` +
				`keep it with "volume disown", or delete it with "job retire"`
			return &volume.Refusal{Reason: volume.InUse, Volume: volume.Ref{Key: change.after.Spec.Key()}, Detail: detail}
		}
	}
	return nil
}

// warnOfFreshStarts names the replicas that get a new volume while they own another for the same request.
func warnOfFreshStarts(changes []volumeChange) (warnings []placement.Finding) {
	type use struct {
		replica volume.Replica
		request string
	}
	kept := map[use]volume.Key{}
	for _, change := range changes {
		if change.before != nil && !isGoing(change.after) {
			kept[use{change.after.Status.Owner, change.after.Status.OwnerRequest}] = change.after.Spec.Key()
		}
	}
	for _, change := range changes {
		status := change.after.Status
		old, hasAnother := kept[use{status.Owner, status.OwnerRequest}]
		if change.before == nil && hasAnother {
			warnings = append(warnings, advice(fmt.Sprintf("%s starts on a new volume, and its earlier data stays in %s", status.Owner, old)))
		}
	}
	return warnings
}

// warnOfDrift names the volumes of the group's live claims that are not as their templates say.
func (g group) warnOfDrift(view *statestore.View) (warnings []placement.Finding) {
	warned := map[volume.Key]bool{}
	for _, alloc := range g.allocs(view) {
		for _, claim := range view.ClaimsOfAlloc(alloc.ID) {
			template := g.template(claim.Request)
			info, isDynamic := view.Volume(claim.Volume.Key)
			if template == nil || !isDynamic || !claim.Phase.Live() || warned[claim.Volume.Key] {
				continue
			}
			fields := driftingFields(template, info.Volume)
			if len(fields) > 0 {
				const format = "the volume %s exists, so it does not take its template's %s"
				warnings = append(warnings, advice(fmt.Sprintf(format, claim.Volume.Key, strings.Join(fields, ", "))))
				warned[claim.Volume.Key] = true
			}
		}
	}
	return warnings
}

func driftingFields(template *volume.Template, v volume.Volume) (fields []string) {
	note := func(differs bool, field string) {
		if differs {
			fields = append(fields, field)
		}
	}
	note(template.Plugin != v.Spec.Plugin, "Plugin")
	note(template.MinBytes > max(v.Spec.MinBytes, v.Status.Bytes), "MinBytes")
	note(!maps.Equal(template.Parameters, v.Spec.Parameters), "Parameters")
	note(!hasAll(v.Spec.MutableParameters, template.MutableParameters), "MutableParameters")
	note(!hasAll(v.Spec.Labels, template.Labels), "Labels")
	note(template.FSType != "" && template.FSType != v.Spec.FSType, "FSType")
	note(!template.MountFlags.IsZero() && !template.MountFlags.Equal(v.Spec.MountFlags), "MountFlags")
	note(!template.Secrets.IsZero() && !template.Secrets.Equal(v.Spec.Secrets), "Secrets")
	note(template.Reclaim != v.Status.Reclaim, "Reclaim")
	return fields
}

func hasAll(entries, wanted map[string]string) bool {
	for key, value := range wanted {
		if !(volume.Label{Key: key, Value: value}).In(entries) {
			return false
		}
	}
	return true
}
