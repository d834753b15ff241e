package strictcsi_test

import (
	"math/rand/v2"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// event is something that happens to a cluster. It reports whether it found anything to do.
type event struct {
	weight int
	happen func(*chaos) bool
}

var events = map[string]event{
	"create":            {5, (*chaos).create},
	"clone":             {2, (*chaos).clone},
	"resize":            {3, (*chaos).resize},
	"delete":            {1, (*chaos).delete},
	"place":             {12, (*chaos).place},
	"place a template":  {2, (*chaos).placeTemplate},
	"place a replica":   {4, (*chaos).placeReplica},
	"place scratch":     {2, (*chaos).placeScratch},
	"retire":            {2, (*chaos).retire},
	"delete when idle":  {1, (*chaos).deleteWhenIdle},
	"snapshot":          {4, (*chaos).takeSnapshot},
	"restore":           {3, (*chaos).restore},
	"delete a snapshot": {1, (*chaos).deleteSnapshot},
	"modify":            {3, (*chaos).modify},
	"report pools":      {2, (*chaos).reportPools},
	"hand over":         {3, (*chaos).handOver},
	"release":           {10, (*chaos).releaseAny},
	"repeated report":   {4, (*chaos).repeatReport},
	"mend":              {3, (*chaos).mend},
	"restart":           {2, (*chaos).restart},
	"power off":         {1, onAnyMachine((*chaos).crash)},
	"fence":             {1, onAnyMachine((*chaos).fenceEitherWay)},
	"rebuild":           {1, onAnyMachine((*chaos).rebuild)},
	"rename":            {1, onAnyMachine((*chaos).renameAndReuse)},
	"fence an old ID":   {3, (*chaos).fenceFormerNode},
	"reboot":            {8, (*chaos).reboot},
}

const volumeBytes = 100

var (
	secrets    = volume.NewSecrets(map[string]string{"password": password})
	mountFlags = volume.NewMountFlags("key=" + mountSecret)
)

func (c *chaos) oneIn(n int) bool { return c.dice.IntN(n) == 0 }

func withAny[T any](dice *rand.Rand, from []T, do func(T) bool) bool {
	return len(from) > 0 && do(pick(dice, from...))
}

func (c *chaos) newSpec() volume.Spec {
	modes := []volume.AccessMode{
		volume.SingleNodeWriter, volume.SingleNodeSingleWriter, volume.SingleNodeReaderOnly,
		volume.MultiNodeReaderOnly, volume.MultiNodeSingleWriter, volume.MultiNodeSingleWriter, volume.MultiNodeMultiWriter,
	}
	if c.layout.SingleNodeModes {
		modes = append(modes, volume.SingleNodeMultiWriter)
	}
	spec := volume.Spec{
		Kind:       volume.CSI,
		Plugin:     pluginID,
		Namespace:  pick(c.dice, "", "prod"),
		ID:         pick(c.dice, "db", "../db"),
		MinBytes:   volumeBytes,
		Secrets:    secrets,
		MountFlags: mountFlags,
	}
	if c.layout.Modifies && c.oneIn(2) {
		spec.MutableParameters = c.drawMutableParameters()
	}
	for range 1 + c.dice.IntN(3) {
		spec.Capabilities = append(spec.Capabilities, volume.Capability{
			Access:     pick(c.dice, modes...),
			Attachment: pick(c.dice, volume.FileSystem, volume.FileSystem, volume.BlockDevice),
		})
	}
	return spec
}

func (c *chaos) create() bool {
	spec := c.newSpec()
	if c.oneIn(8) {
		spec.MinBytes = strictcsi.MaxBytes + 1
	}
	if c.layout.Zonal {
		spec.Topology = volume.Topology{{strictcsi.ZoneKey: "a"}, {strictcsi.ZoneKey: "b"}}
		spec.Preferred = volume.Topology{{strictcsi.ZoneKey: pick(c.dice, "a", "b", "c")}}
	}
	return c.try(statestore.CreateVolume{Spec: spec})
}

// clone copies a volume, and at times tries to delete it while the copy is being made.
func (c *chaos) clone() bool {
	return c.layout.Clones && withAny(c.dice, c.volumes(), func(source statestore.VolumeInfo) bool {
		if source.Status.State != volume.Ready {
			return false
		}
		spec := c.newSpec()
		spec.Namespace = source.Spec.Namespace
		spec.ID = "copy"
		if c.oneIn(2) {
			spec.FromVolume = source.Spec.ID
		} else {
			spec.CloneID = source.Status.ExternalID
		}
		spec.MinBytes = source.Spec.MinBytes
		if !c.try(statestore.CreateVolume{Spec: spec}) {
			return false
		}
		if c.oneIn(2) {
			c.pass(time.Millisecond)
			c.tryDelete(source, c.oneIn(2))
		}
		return true
	})
}

// resize grows a volume, or corrects one that failed for being too large.
func (c *chaos) resize() bool {
	return withAny(c.dice, c.volumes(), func(v statestore.VolumeInfo) bool {
		if v.Status.State != volume.Ready && v.Spec.MinBytes <= strictcsi.MaxBytes {
			return false // its disk may exist, and the plugin would refuse another request for it
		}
		v.Spec.MinBytes = v.Spec.MinBytes%strictcsi.MaxBytes + volumeBytes
		return c.try(statestore.UpdateVolume{Spec: v.Spec})
	})
}

func (c *chaos) delete() bool {
	return withAny(c.dice, c.volumes(), func(v statestore.VolumeInfo) bool { return c.tryDelete(v, false) })
}

func (c *chaos) place() bool {
	return withAny(c.dice, c.volumes(), func(first statestore.VolumeInfo) bool {
		requests := []volume.Request{c.requestFor("first", first)}
		if c.oneIn(4) {
			requests = append(requests, c.requestFor("second", pick(c.dice, c.volumes()...)))
		}
		return c.placeAfter(claims.Alloc{Namespace: first.Spec.Namespace, Requests: requests}, c.anyNode())
	})
}

func (c *chaos) requestFor(name string, v statestore.VolumeInfo) volume.Request {
	capability := pick(c.dice, v.Spec.Capabilities...)
	return volume.Request{
		Name:       name,
		Kind:       volume.CSI,
		Source:     v.Spec.ID,
		Access:     capability.Access,
		Attachment: capability.Attachment,
		ReadOnly:   capability.Access.ReaderOnly() || c.oneIn(3),
	}
}

func templateRequest() volume.Request {
	return volume.Request{
		Name:     "made",
		Kind:     volume.CSI,
		Source:   "made",
		Access:   volume.SingleNodeWriter,
		Template: &volume.Template{Plugin: pluginID, MinBytes: volumeBytes, Secrets: secrets, MountFlags: mountFlags},
	}
}

func (c *chaos) placeTemplate() bool {
	return c.placeAfter(claims.Alloc{Requests: []volume.Request{templateRequest()}}, c.anyNode())
}

func (c *chaos) anyNode() volume.NodeID { return pick(c.dice, c.machines...).node }

// placeAfter places a new alloc like this one, in one batch with the commands. At times it leaves the
// mounting to the host.
func (c *chaos) placeAfter(alloc claims.Alloc, node volume.NodeID, commands ...statestore.Command) bool {
	alloc.ID = volume.AllocID(c.newName("a"))
	commands = append(commands, statestore.Place{Alloc: alloc, Node: node})
	if !c.oneIn(4) {
		commands = append(commands, statestore.Mount{Alloc: alloc.ID})
	}
	placed := c.try(commands...)
	if placed {
		c.notePlacement(alloc)
	}
	return placed
}

// handOver stops an alloc and places its successor, often on the same node.
func (c *chaos) handOver() bool {
	return withAny(c.dice, c.allocs(), func(old claims.Alloc) bool {
		node := pick(c.dice, c.anyNode(), c.store.View().ClaimsOfAlloc(old.ID)[0].Node)
		return c.placeAfter(old, node, statestore.Stop{Alloc: old.ID})
	})
}

func (c *chaos) releaseAny() bool {
	return withAny(c.dice, c.allocs(), func(alloc claims.Alloc) bool {
		c.release(alloc.ID)
		return true
	})
}

// repeatReport delivers one of the latest reports, or any, again or late.
func (c *chaos) repeatReport() bool {
	var reports []statestore.Command
	c.locked(func() { reports = c.reports })
	if c.oneIn(2) {
		reports = reports[max(0, len(reports)-3):]
	}
	return withAny(c.dice, reports, func(report statestore.Command) bool {
		c.try(report)
		return true
	})
}

func (c *chaos) restart() bool {
	c.restartFromSnapshot()
	return true
}

func onAnyMachine(befall func(*chaos, *machine)) func(*chaos) bool {
	return func(c *chaos) bool {
		befall(c, pick(c.dice, c.machines...))
		return true
	}
}

// crash powers a machine off, which the host may or may not notice.
func (c *chaos) crash(m *machine) {
	c.powerOff(m)
	if c.oneIn(2) {
		c.markDown(m.node)
	}
}

func (c *chaos) fenceEitherWay(m *machine) { c.fence(m, c.oneIn(2)) }

// renameAndReuse renames a machine, and asks under its new node ID for the volumes that it had. At times
// the old ID is fenced first, and at times once the new allocs have had time to start.
func (c *chaos) renameAndReuse(m *machine) {
	had := c.store.View().ClaimsOnNode(m.node)
	c.rename(m)
	if c.oneIn(3) {
		c.fenceFormerNode()
	}
	for _, claim := range had {
		v, exists := c.store.View().Volume(claim.Volume.Key)
		if !exists {
			continue
		}
		alloc := claims.Alloc{Namespace: v.Spec.Namespace, Requests: []volume.Request{c.requestFor("again", v)}}
		if c.placeAfter(alloc, m.node) {
			c.count("reuse after a rename")
		}
	}
	if c.oneIn(2) {
		c.pass(15 * time.Second)
		c.startWorkloads()
		c.fenceFormerNode()
	}
}

// reboot starts a machine that is off. Its plugin follows a moment later.
func (c *chaos) reboot() bool {
	m := pick(c.dice, c.machines...)
	if !m.off {
		return false
	}
	node := c.bootWithoutPlugin(m)
	c.pass(time.Duration(c.dice.IntN(3)) * time.Second)
	c.reportPlugin(m, node)
	return true
}
