package storetest

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Volume generates specs of both kinds that are valid for that origin: [volume.Created] for
// [statestore.CreateVolume], and otherwise for [statestore.RegisterVolume]. A host volume has a node.
func Volume(origin volume.Origin) *rapid.Generator[volume.Spec] {
	return rapid.Custom(func(t *rapid.T) volume.Spec { return survey(nil).spec(t, origin) })
}

func (s *scene) spec(t *rapid.T, origin volume.Origin) volume.Spec {
	spec := volume.Spec{Kind: drawKind(t), Namespace: drawNamespace(t), MinBytes: oneOf[int64](t, gib, 2*gib, 3*gib, 0), Parameters: drawMap(t)}
	spec.Labels = drawLabels(t)
	spec.Capabilities = drawCapabilities(t, spec.Kind)
	spec.MaxBytes = maybe(t, 20, spec.MinBytes+drawBytes(t))
	if spec.Kind == volume.CSI {
		s.fillCSI(t, &spec, origin)
	} else {
		s.fillHost(t, &spec, origin)
	}
	return spec
}

func (s *scene) fillCSI(t *rapid.T, spec *volume.Spec, origin volume.Origin) {
	spec.ID = s.unusedID(t, spec.Namespace, csiIDs)
	spec.Plugin = mostly(t, csiPlugins[:1], csiPlugins)
	spec.Name = maybe(t, 10, "label")
	spec.FSType = drawFSType(t, spec.Capabilities)
	spec.Topology = s.topology(t)
	spec.Secrets = drawSecrets(t)
	spec.MutableParameters = maybe(t, 15, drawMutableParameters(t))
	spec.MountFlags = maybe(t, 20, volume.NewMountFlags("noatime"))
	if origin != volume.Created {
		spec.ExternalID = s.unusedDisk(t)
		spec.Context = drawMap(t)
		spec.Bytes = maybe(t, 50, spec.MinBytes)
		return
	}
	spec.Preferred = s.topology(t)
	source := s.dataSource(t)
	spec.SnapshotID, spec.CloneID = source.snapshotID, source.cloneID
	spec.FromSnapshot, spec.FromVolume = source.fromSnapshot, source.fromVolume
}

func (s *scene) fillHost(t *rapid.T, spec *volume.Spec, origin volume.Origin) {
	spec.ID = s.unusedID(t, spec.Namespace, hostIDs)
	spec.Name = pick(t, hostNames)
	spec.Node = s.node(t)
	spec.Plugin = mostly(t, hostPlugins[:1], hostPlugins)
	spec.Pool = drawPool(t)
	spec.Constraints = drawConstraints(t)
	if chance(t, 15) {
		spec.Capabilities = nil
	}
	if origin != volume.Created {
		spec.Path = s.drawPath(t, hostPath(spec.ID))
		spec.Bytes = maybe(t, 50, spec.MinBytes)
		spec.Plugin = maybe(t, 70, spec.Plugin)
	}
}

func (s *scene) unusedID(t *rapid.T, namespace string, pool []string) string {
	return mostly(t, where(pool, func(id string) bool {
		_, used := s.view.Volume(volume.Key{Namespace: namespace, ID: id})
		return !used
	}), pool)
}

func (s *scene) unusedDisk(t *rapid.T) string {
	return mostly(t, where(diskIDs, func(id string) bool {
		return !slices.ContainsFunc(s.volumes, func(v statestore.VolumeInfo) bool { return v.Status.ExternalID == id })
	}), diskIDs)
}

func (s *scene) usedDisk(t *rapid.T) string {
	var used []string
	for _, v := range s.volumes {
		if v.Status.ExternalID != "" {
			used = append(used, v.Status.ExternalID)
		}
	}
	return mostly(t, used, diskIDs)
}

func drawKind(t *rapid.T) volume.Kind { return oneOf(t, volume.CSI, volume.Host) }

func drawCapability(t *rapid.T, kind volume.Kind) volume.Capability {
	modes := csiModes
	if kind == volume.Host {
		modes = hostModes
	}
	return volume.Capability{Access: pick(t, modes), Attachment: maybe(t, 12, volume.BlockDevice)}
}

func drawCapabilities(t *rapid.T, kind volume.Kind) (list []volume.Capability) {
	for range 1 + below(t, 3) {
		if capability := drawCapability(t, kind); !slices.Contains(list, capability) {
			list = append(list, capability)
		}
	}
	return list
}

// drawFSType gives none to a volume that offers only block devices.
func drawFSType(t *rapid.T, offered []volume.Capability) string {
	if !slices.ContainsFunc(offered, func(c volume.Capability) bool { return c.Attachment == volume.FileSystem }) {
		return ""
	}
	return maybe(t, 20, "ext4")
}

// topology draws up to two places. Each is a zone, or else just where one of the nodes is.
func (s *scene) topology(t *rapid.T) (topology volume.Topology) {
	for range oneOf(t, 0, 1, 0, 2) {
		place := s.view.Node(s.node(t)).Fingerprint.CSINodes[csiPlugins[0]].Topology
		if len(place) == 0 || chance(t, 30) {
			place = drawSegments(t)
		}
		topology = append(topology, place)
	}
	return topology
}

func drawSecrets(t *rapid.T) volume.Secrets {
	return volume.NewSecrets(maybe(t, 25, map[string]string{"password": oneOf(t, "first", "second")}))
}

func drawPool(t *rapid.T) string { return maybe(t, 15, oneOf(t, "default", "fast")) }

func drawConstraints(t *rapid.T) []volume.Constraint {
	return maybe(t, 15, []volume.Constraint{pick(t, []volume.Constraint{
		{Attribute: "${meta.tier}", Operator: volume.OpNotEqual, Value: "iron"},
		{Attribute: "${meta.tier}", Value: "gold"},
		{Attribute: "${attr.kernel.version}", Operator: volume.OpVersion, Value: ">= 6"},
		{Attribute: "${node.unique.id}", Operator: volume.OpRegexp, Value: "^n1"},
	})})
}

// revise changes a stored spec as an update might. Growth is the commonest change.
func (s *scene) revise(t *rapid.T, stored volume.Volume) volume.Spec {
	spec := stored.Spec.Clone()
	switch below(t, 22) {
	case 0: // the same again, which retries what has failed
	case 1:
		spec.MinBytes, spec.MaxBytes = stored.Status.Bytes, 0
	case 2:
		spec.MinBytes = drawBytes(t)
		spec.MaxBytes = spec.MinBytes + drawBytes(t)
	case 3:
		spec.Capabilities = drawCapabilities(t, spec.Kind)
	case 4:
		spec.Parameters = drawMap(t)
	case 5:
		spec.Name = pick(t, hostNames)
	case 6, 7, 8, 9, 10:
		if spec.Kind == volume.CSI {
			s.reviseCSI(t, &spec)
		} else {
			s.reviseHost(t, &spec)
		}
	case 11:
		spec.Labels = drawLabels(t)
	case 12, 13, 14:
		if spec.Kind == volume.CSI {
			spec.MutableParameters = maybe(t, 80, drawMutableParameters(t))
		}
	default:
		spec.MinBytes, spec.MaxBytes = max(spec.MinBytes, stored.Status.Bytes)+gib, 0
	}
	return spec
}

func (s *scene) reviseCSI(t *rapid.T, spec *volume.Spec) {
	switch below(t, 8) {
	case 0:
		spec.Secrets = drawSecrets(t)
	case 1:
		spec.Context = drawMap(t)
	case 2:
		spec.Topology = s.topology(t)
	case 3:
		spec.ExternalID = maybe(t, 50, pick(t, diskIDs))
	case 4:
		spec.FSType = drawFSType(t, spec.Capabilities)
	case 5:
		spec.MountFlags = volume.NewMountFlags(oneOf(t, "noatime", "discard"))
	case 6:
		spec.Bytes = drawBytes(t)
	default: // leaves out all that an update keeps
		spec.Secrets = volume.Secrets{}
		spec.MountFlags = volume.MountFlags{}
		spec.Context = nil
		if spec.FromSnapshot != "" || spec.FromVolume != "" {
			spec.SnapshotID, spec.CloneID, spec.MinBytes = "", "", 0
		}
	}
}

func (s *scene) reviseHost(t *rapid.T, spec *volume.Spec) {
	switch below(t, 4) {
	case 0:
		spec.Pool = drawPool(t)
		spec.Constraints = drawConstraints(t)
	case 1:
		spec.Node = maybe(t, 50, pick(t, nodeIDs))
	case 2:
		spec.Path = maybe(t, 70, s.drawPath(t, "/mnt/"+spec.ID))
	default:
		spec.Bytes = drawBytes(t)
	}
}
