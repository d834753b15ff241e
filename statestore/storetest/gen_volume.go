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
	spec.ID, spec.Plugin = s.unusedID(t, spec.Namespace, csiIDs), mostly(t, csiPlugins[:1], csiPlugins)
	spec.Name, spec.FSType = maybe(t, 10, "label"), maybe(t, 20, "ext4")
	spec.Topology, spec.Secrets = drawTopology(t), drawSecrets(t)
	spec.MountFlags = maybe(t, 20, volume.NewMountFlags("noatime"))
	if origin != volume.Created {
		spec.ExternalID, spec.Context = s.unusedDisk(t), drawMap(t)
		return
	}
	spec.Preferred = drawTopology(t)
	if spec.SnapshotID = maybe(t, 10, "snap1"); spec.SnapshotID == "" {
		spec.CloneID = maybe(t, 10, diskIDs[0])
	}
}

func (s *scene) fillHost(t *rapid.T, spec *volume.Spec, origin volume.Origin) {
	spec.ID, spec.Name, spec.Node = s.unusedID(t, spec.Namespace, hostIDs), pick(t, hostNames), s.node(t)
	spec.Plugin, spec.Pool, spec.Constraints = mostly(t, hostPlugins[:1], hostPlugins), drawPool(t), drawConstraints(t)
	if chance(t, 15) {
		spec.Capabilities = nil
	}
	if origin != volume.Created {
		spec.Path, spec.Bytes = hostPath(spec.ID), maybe(t, 50, spec.MinBytes)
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

func drawTopology(t *rapid.T) (topology volume.Topology) {
	for range oneOf(t, 0, 1, 0, 2) {
		topology = append(topology, drawSegments(t))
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
func revise(t *rapid.T, stored volume.Volume) volume.Spec {
	spec := stored.Spec.Clone()
	switch below(t, 16) {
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
	case 6, 7, 8, 9:
		reviseByKind(t, &spec)
	default:
		spec.MinBytes, spec.MaxBytes = max(spec.MinBytes, stored.Status.Bytes)+gib, 0
	}
	return spec
}

func reviseByKind(t *rapid.T, spec *volume.Spec) {
	switch csi, change := spec.Kind == volume.CSI, below(t, 4); {
	case csi && change == 0:
		spec.Secrets = drawSecrets(t)
	case csi && change == 1:
		spec.Context = drawMap(t)
	case csi && change == 2:
		spec.Topology = drawTopology(t)
	case csi:
		spec.ExternalID = maybe(t, 50, pick(t, diskIDs))
	case change == 0:
		spec.Pool, spec.Constraints = drawPool(t), drawConstraints(t)
	case change == 1:
		spec.Node = maybe(t, 50, pick(t, nodeIDs))
	case change == 2:
		spec.Path = maybe(t, 50, "/mnt/"+spec.ID)
	default:
		spec.Bytes = drawBytes(t)
	}
}
