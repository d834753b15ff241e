package wire

import "github.com/berth/berth/fingerprint"

// Node codes a fingerprint.
func Node(c *Coder, n *fingerprint.Node) {
	defer c.Record("a fingerprint").End()
	c.Strings((*string)(&n.ID), &n.Name, &n.Pool, &n.Datacenter, &n.Class, &n.BootID)
	StringMap(c, &n.Attributes)
	StringMap(c, &n.Meta)
	Map(c, &n.HostVolumes, hostVolume)
	Map(c, &n.HostPlugins, hostPlugin)
	Map(c, &n.CSINodes, csiNode)
	Map(c, &n.CSIControllers, csiController)
	c.EndOfFormat1()
}

func hostVolume(c *Coder, v *fingerprint.HostVolume) {
	defer c.Record("a report of a host volume").End()
	c.Strings(&v.Path, &v.ID)
	c.Flags(&v.ReadOnly)
	c.EndOfFormat1()
	String(c, &v.Namespace)
	c.Uint64(&v.Incarnation)
	String(c, &v.Problem)
}

func hostPlugin(c *Coder, p *fingerprint.HostPlugin) {
	defer c.Record("a report of a host plugin").End()
	String(c, &p.Version)
	Int(c, &p.Bytes)
	c.EndOfFormat1()
}

func csiNode(c *Coder, p *fingerprint.CSINode) {
	defer c.Record("a report of a CSI node").End()
	c.Flags(&p.Healthy, &p.Stages, &p.Expands, &p.SingleNodeMultiWriter, &p.HasController)
	String(c, &p.ExternalNodeID)
	Int(c, &p.AttachLimit)
	place(c, &p.Topology)
	c.EndOfFormat1()
}

func csiController(c *Coder, p *fingerprint.CSIController) {
	defer c.Record("a report of a CSI controller").End()
	c.Flags(&p.Healthy, &p.Creates, &p.Attaches, &p.AttachesReadOnly, &p.Lists, &p.Expands, &p.ExpandsOnline, &p.Clones, &p.Snapshots,
		&p.Modifies, &p.ListsSnapshots, &p.ReportsCapacity)
	c.EndOfFormat1()
}

// StoragePool codes a report of a storage pool.
func StoragePool(c *Coder, p *fingerprint.StoragePool) {
	defer c.Record("a storage pool").End()
	Int(c, &p.FreeBytes)
	Int(c, &p.LargestVolume)
	StringMap(c, &p.Place)
	StringMap(c, &p.Parameters)
}
