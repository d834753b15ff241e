package volume

// Sizes in bytes, for MinBytes and MaxBytes.
const (
	MiB int64 = 1 << 20
	GiB int64 = 1 << 30
	TiB int64 = 1 << 40
)

// HostRequest asks for a host volume that exists, by the name that it has on its node. To be its only
// writer, ask for [SingleNodeSingleWriter]. A reader-only mode makes the request read-only.
func HostRequest(name, volumeName string, access AccessMode) Request {
	return Request{Name: name, Kind: Host, Source: volumeName, Access: access, ReadOnly: access.ReaderOnly()}
}

// CSIRequest asks for a CSI volume that exists, by its ID. A reader-only mode makes the request read-only.
func CSIRequest(name, volumeID string, access AccessMode) Request {
	return Request{Name: name, Kind: CSI, Source: volumeID, Access: access, ReadOnly: access.ReaderOnly()}
}

// StickyRequest asks for a host volume that the replica keeps, and that it alone writes. The template makes
// the volume where the replica first lands, unless that node has one of the name that is free to take.
//
// The alloc must have a Job. A node has only one volume of a name, so each replica needs a node of its own.
func StickyRequest(name, volumeName string, template Template) Request {
	return Request{Name: name, Kind: Host, Source: volumeName, Access: SingleNodeWriter, Sticky: true, Template: &template}
}

// PerAllocRequest asks for a volume that the replica keeps, and that it alone writes. Replica 0 gets
// "source[0]", replica 1 "source[1]", and so on. The template makes each one when it is first needed.
func PerAllocRequest(name string, kind Kind, source string, template Template) Request {
	return Request{Name: name, Kind: kind, Source: source, Access: soleWriter(kind), PerAlloc: true, Template: &template}
}

// ScratchRequest asks for a new volume that only this alloc uses, and that is deleted once the alloc has gone.
func ScratchRequest(name string, kind Kind, template Template) Request {
	return Request{Name: name, Kind: kind, Access: soleWriter(kind), Scratch: true, Template: &template}
}

// soleWriter returns the plainest mode that keeps other writers off a volume of the kind.
func soleWriter(kind Kind) AccessMode {
	if kind == Host {
		return SingleNodeSingleWriter
	}
	return SingleNodeWriter
}

// HostSpec describes a directory for a host volume plugin to create. It offers every single-node mode.
// Set its Node, or let package placement choose one.
func HostSpec(id, name string, plugin PluginID, minBytes int64) Spec {
	return Spec{Kind: Host, ID: id, Name: name, Plugin: plugin, MinBytes: minBytes, Capabilities: hostCapabilities()}
}

// ExistingHostSpec describes a directory to register. It offers every single-node mode. It has no plugin,
// so deleting the volume leaves the directory alone.
func ExistingHostSpec(id, name string, node NodeID, path string) Spec {
	return Spec{Kind: Host, ID: id, Name: name, Node: node, Path: path, Capabilities: hostCapabilities()}
}

func hostCapabilities() []Capability {
	return []Capability{
		{Access: SingleNodeReaderOnly}, {Access: SingleNodeWriter}, {Access: SingleNodeSingleWriter}, {Access: SingleNodeMultiWriter},
	}
}

// CSISpec describes a file system for a CSI plugin to create. It offers the one mode given.
func CSISpec(id string, plugin PluginID, access AccessMode, minBytes int64) Spec {
	return Spec{Kind: CSI, ID: id, Plugin: plugin, MinBytes: minBytes, Capabilities: []Capability{{Access: access}}}
}

// ExistingCSISpec describes a file system to register, by its plugin's ID for it. It offers the one mode
// given. Set its Topology unless every node can reach it, and its Context if the plugin gave it one.
func ExistingCSISpec(id string, plugin PluginID, access AccessMode, externalID string) Spec {
	return Spec{Kind: CSI, ID: id, Plugin: plugin, ExternalID: externalID, Capabilities: []Capability{{Access: access}}}
}
