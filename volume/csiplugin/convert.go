package csiplugin

import (
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/berth/berth/volume"
)

var accessModes = map[volume.AccessMode]csi.VolumeCapability_AccessMode_Mode{
	volume.SingleNodeReaderOnly:   csi.VolumeCapability_AccessMode_SINGLE_NODE_READER_ONLY,
	volume.SingleNodeWriter:       csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER,
	volume.SingleNodeSingleWriter: csi.VolumeCapability_AccessMode_SINGLE_NODE_SINGLE_WRITER,
	volume.SingleNodeMultiWriter:  csi.VolumeCapability_AccessMode_SINGLE_NODE_MULTI_WRITER,
	volume.MultiNodeReaderOnly:    csi.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY,
	volume.MultiNodeSingleWriter:  csi.VolumeCapability_AccessMode_MULTI_NODE_SINGLE_WRITER,
	volume.MultiNodeMultiWriter:   csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER,
}

// capability spells a capability for a service that does or does not know the single-node
// single-writer and multi-writer modes.
func (c *Client) capability(spec volume.Spec, wanted volume.Capability, singleNodeModes bool) (*csi.VolumeCapability, error) {
	if wanted.Access == volume.SingleNodeSingleWriter && !singleNodeModes {
		wanted.Access = volume.SingleNodeWriter
	}
	mode, known := accessModes[wanted.Access]
	capability := &csi.VolumeCapability{AccessMode: &csi.VolumeCapability_AccessMode{Mode: mode}}
	switch wanted.Attachment {
	case volume.BlockDevice:
		capability.AccessType = &csi.VolumeCapability_Block{Block: &csi.VolumeCapability_BlockVolume{}}
	case volume.FileSystem:
		mount := &csi.VolumeCapability_MountVolume{FsType: spec.FSType, MountFlags: spec.MountFlags.Reveal()}
		capability.AccessType = &csi.VolumeCapability_Mount{Mount: mount}
	}
	if !known || capability.AccessType == nil {
		return nil, c.refuse(volume.Invalid, "the capability has an unknown mode")
	}
	if wanted.Access == volume.SingleNodeMultiWriter && !singleNodeModes {
		return nil, c.unsupported("serve single-node-multi-writer")
	}
	return capability, nil
}

// capabilities spells all that a volume lists.
func (c *Client) capabilities(spec volume.Spec, singleNodeModes bool) ([]*csi.VolumeCapability, error) {
	all := make([]*csi.VolumeCapability, len(spec.Capabilities))
	for i, wanted := range spec.Capabilities {
		capability, err := c.capability(spec, wanted, singleNodeModes)
		if err != nil {
			return nil, err
		}
		all[i] = capability
	}
	return all, nil
}

func capacityRange(minBytes, maxBytes int64) *csi.CapacityRange {
	if minBytes == 0 && maxBytes == 0 {
		return nil
	}
	return &csi.CapacityRange{RequiredBytes: minBytes, LimitBytes: maxBytes}
}

func contentSource(spec volume.Spec) *csi.VolumeContentSource {
	switch {
	case spec.SnapshotID != "":
		snapshot := &csi.VolumeContentSource_SnapshotSource{SnapshotId: spec.SnapshotID}
		return &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Snapshot{Snapshot: snapshot}}
	case spec.CloneID != "":
		original := &csi.VolumeContentSource_VolumeSource{VolumeId: spec.CloneID}
		return &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Volume{Volume: original}}
	}
	return nil
}

// topologyRequirement returns nil if the spec asks for nothing. The specification wants each
// preferred entry among the required ones, so a preference stands for the required entries that it
// lies in or that lie in it. It never widens them.
func topologyRequirement(spec volume.Spec) *csi.TopologyRequirement {
	everywhere := func(place volume.Segments) bool { return len(place) == 0 }
	required := spec.Topology
	preferred := slices.DeleteFunc(slices.Clone(spec.Preferred), everywhere)
	if slices.ContainsFunc(required, everywhere) {
		required = nil
	}
	if len(required) > 0 {
		var among volume.Topology
		taken := make([]bool, len(required))
		for _, wish := range preferred {
			for i, place := range required {
				if !taken[i] && (wish.Contains(place) || place.Contains(wish)) {
					among = append(among, place)
					taken[i] = true
				}
			}
		}
		preferred = among
	}
	if len(required)+len(preferred) == 0 {
		return nil
	}
	return &csi.TopologyRequirement{Requisite: toPlaces(required), Preferred: toPlaces(preferred)}
}

func toPlaces(topology volume.Topology) (places []*csi.Topology) {
	for _, segments := range topology {
		places = append(places, &csi.Topology{Segments: segments})
	}
	return places
}

func fromPlaces(places []*csi.Topology) (topology volume.Topology) {
	for _, place := range places {
		topology = append(topology, place.GetSegments())
	}
	return topology
}
