package wire

import "github.com/berth/berth/fingerprint"

// Node codes a fingerprint.
func Node(c *Coder, n *fingerprint.Node) {
	c.Strings((*string)(&n.ID), &n.Name, &n.Pool, &n.Datacenter, &n.Class, &n.BootID)
	StringMap(c, &n.Attributes)
	StringMap(c, &n.Meta)
	Map(c, &n.HostVolumes, func(c *Coder, v *fingerprint.HostVolume) {
		c.Strings(&v.Path, &v.ID)
		c.Flags(&v.ReadOnly)
	})
	Map(c, &n.HostPlugins, func(c *Coder, p *fingerprint.HostPlugin) {
		String(c, &p.Version)
		Int(c, &p.Bytes)
	})
	Map(c, &n.CSINodes, func(c *Coder, p *fingerprint.CSINode) {
		c.Flags(&p.Healthy, &p.Stages, &p.Expands, &p.SingleNodeMultiWriter, &p.HasController)
		String(c, &p.ExternalNodeID)
		Int(c, &p.AttachLimit)
		StringMap(c, &p.Topology)
	})
	Map(c, &n.CSIControllers, func(c *Coder, p *fingerprint.CSIController) {
		c.Flags(&p.Healthy, &p.Creates, &p.Attaches, &p.AttachesReadOnly, &p.Lists, &p.Expands, &p.ExpandsOnline, &p.Clones, &p.Snapshots)
	})
}
