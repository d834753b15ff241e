package storetest

import (
	"cmp"

	"pgregory.net/rapid"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file draws where host volumes are, and what nodes say of them.

const missingDisk = "its disk is missing"

func hostPath(id string) string { return "/volumes/" + id }

// drawPath mostly gives the usual path. The others may equal, hold or lie in that of another volume.
func (s *scene) drawPath(t *rapid.T, usual string) string {
	if !chance(t, 25) {
		return usual
	}
	paths := []string{hostPath(hostIDs[0]), "/srv/" + hostNames[0], "/srv/" + hostNames[1], "/volumes", "/mnt/disk"}
	for _, v := range s.volumes {
		if v.Status.Path != "" {
			paths = append(paths, v.Status.Path)
		}
	}
	return pick(t, paths) + oneOf(t, "", "", "", "/", "/inner", "/inner/..", "0")
}

// hostReport draws a static volume, or a dynamic one that may be an orphan.
func (s *scene) hostReport(t *rapid.T, name string) fingerprint.HostVolume {
	if !chance(t, 20) {
		return fingerprint.HostVolume{Path: s.drawPath(t, "/srv/"+name), ReadOnly: chance(t, 20)}
	}
	id := pick(t, hostIDs)
	return fingerprint.HostVolume{
		ID:        id,
		Path:      s.drawPath(t, hostPath(id)),
		Namespace: oneOf(t, "", volume.DefaultNamespace, "prod"),
		Problem:   maybe(t, 15, missingDisk),
	}
}

// faithfulReport is what a node that has a host volume says of it.
func faithfulReport(v volume.Volume) fingerprint.HostVolume {
	return fingerprint.HostVolume{
		ID:          v.Spec.ID,
		Path:        cmp.Or(v.Status.Path, hostPath(v.Spec.ID)),
		Namespace:   v.Spec.Namespace,
		Incarnation: v.Status.Incarnation,
	}
}

// withReport has a node add one report to its fingerprint.
func withReport(view *statestore.View, id volume.NodeID, name string, report fingerprint.HostVolume) statestore.Command {
	node := view.Node(id).Fingerprint
	node.ID = id
	put(&node.HostVolumes, name, report)
	return statestore.PutNode{Node: node}
}

// reportVolume has a host volume's node report it faithfully.
func reportVolume(view *statestore.View, v volume.Volume) statestore.Command {
	return withReport(view, v.Spec.Node, v.Spec.Name, faithfulReport(v))
}

// misreport has a host volume's node report it with one thing changed or left out.
func (s *scene) misreport(t *rapid.T, v volume.Volume) statestore.Command {
	name := v.Spec.Name
	report := faithfulReport(v)
	switch below(t, 8) {
	case 0, 1:
		report.Problem = missingDisk
	case 2:
		name = pick(t, hostNames)
		report.Problem = maybe(t, 70, missingDisk)
	case 3:
		report.Namespace = oneOf(t, "prod", volume.DefaultNamespace, "")
	case 4:
		report.Incarnation--
	case 5:
		report = fingerprint.HostVolume{ID: report.ID, Path: report.Path}
	default:
		report.Path = s.drawPath(t, oneOf(t, hostPath(pick(t, hostIDs)), "/srv/"+pick(t, hostNames), ""))
	}
	return withReport(s.view, v.Spec.Node, name, report)
}

func (s *scene) dismissOrphan(t *rapid.T) statestore.Command {
	stranger := statestore.Orphan{Node: pick(t, nodeIDs), Name: pick(t, hostNames)}
	orphan := mostly(t, s.orphans, []statestore.Orphan{stranger})
	id := oneOf(t, orphan.ID, orphan.ID, orphan.ID, "", pick(t, hostIDs))
	return statestore.DismissOrphan{Node: orphan.Node, Name: orphan.Name, ID: id}
}
