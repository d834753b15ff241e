package bench

import (
	"fmt"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// mixed is the fleet that has three CSI plugins and two host plugins, topologies of two segments, and three
// requests to an alloc.
var mixed = shape{
	volumes: func() []statestore.Command {
		return []statestore.Command{
			register("fresh", volume.SingleNodeWriter, regionAndZone(0)),
			registerWith("ceph", "fresh-log", volume.SingleNodeWriter, site(0), site(1)),
			register("shared", volume.MultiNodeMultiWriter, nil),
			registerWith("ceph", "shared-log", volume.MultiNodeMultiWriter, site(0), site(1)),
			registerWith("nfs", "assets", volume.MultiNodeMultiWriter),
		}
	},
	addNode: (*fleet).addMixedNode,
	replica: func(i int) ([]volume.Request, []statestore.Command) {
		db, log := perAlloc("db"), perAlloc("log")
		return []volume.Request{db, log, assets}, []statestore.Command{
			register(db.SourceFor(i), volume.SingleNodeWriter, regionAndZone(i)),
			registerWith("ceph", log.SourceFor(i), volume.SingleNodeWriter, site(i)),
		}
	},
	fresh:  alloc("new", csi("fresh", volume.SingleNodeWriter), csi("fresh-log", volume.SingleNodeWriter), assets),
	shared: alloc("new", csi("shared", volume.MultiNodeMultiWriter), csi("shared-log", volume.MultiNodeMultiWriter), assets),
	data:   alloc("new", host("data"), certificates, assets),
	rare:   alloc("new", host("rare"), certificates, assets),
	cache: volume.Spec{Kind: volume.Host, Name: "cache", Plugin: "lvm", MinBytes: 1 << 30, Pool: "odd", Constraints: []volume.Constraint{
		{Attribute: "${attr.plugins.host_volume.lvm.version}", Operator: volume.OpVersion, Value: ">= 1.1"},
		{Attribute: "${meta.rack}", Operator: volume.OpRegexp, Value: "^r[1-4]9$"},
	}},
}

var (
	assets       = csi("assets", volume.MultiNodeMultiWriter)
	certificates = volume.Request{Name: "certificates", Kind: volume.Host, Source: "certificates", ReadOnly: true}
)

func (f *fleet) addMixedNode(i int) []statestore.Command {
	node := f.newNode(i)
	node.Pool = []string{"even", "odd"}[i%2]
	node.HostPlugins["lvm"] = fingerprint.HostPlugin{Version: fmt.Sprint("1.", 1+i%3), Bytes: 1 << 40}
	node.HostVolumes["certificates"] = fingerprint.HostVolume{Path: "/etc/ssl", ReadOnly: true}
	node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, ExternalNodeID: fmt.Sprint("i-", i), AttachLimit: attachLimit, Topology: regionAndZone(i)}
	node.CSINodes["ceph"] = fingerprint.CSINode{Healthy: true, ExternalNodeID: node.Name, AttachLimit: 2 * attachLimit, Topology: site(i)}
	node.CSINodes["nfs"] = fingerprint.CSINode{Healthy: true, ExternalNodeID: node.Name}
	creates := f.addHostVolumes(i)
	batch := append([]statestore.Command{statestore.PutNode{Node: *node}}, creates...)
	place := func(requests ...volume.Request) {
		batch = append(batch, statestore.Place{Alloc: alloc(f.uuid(), requests...), Node: node.ID})
	}
	for j := range 2 {
		disk, log := fmt.Sprintf("disk-%d-%d", i, j), fmt.Sprintf("log-%d-%d", i, j)
		batch = append(batch, register(disk, volume.SingleNodeWriter, regionAndZone(i)), registerWith("ceph", log, volume.SingleNodeWriter, site(i)))
		place(csi(disk, volume.SingleNodeWriter), csi(log, volume.SingleNodeWriter), certificates)
	}
	if i%2 == 1 {
		place(f.shape.data.Requests...)
	}
	if i < sharedWriters {
		place(f.shape.shared.Requests...)
	}
	return batch
}

func regionAndZone(i int) volume.Segments {
	return volume.Segments{"region": fmt.Sprint("region-", i%zones/2), "zone": fmt.Sprint("zone-", i%zones)}
}

func site(i int) volume.Segments {
	return volume.Segments{"cluster": "main", "site": fmt.Sprint("site-", i%2)}
}

func registerWith(plugin volume.PluginID, id string, mode volume.AccessMode, where ...volume.Segments) statestore.RegisterVolume {
	command := register(id, mode, nil)
	command.Spec.Plugin = plugin
	command.Spec.Topology = where
	return command
}
