package strictcsi

// machine is a computer that disks are attached to. It may serve under several of the caller's node
// IDs in turn, and a node ID may pass from it to another machine.
type machine struct {
	zone    string
	off     bool
	outages int

	// What has ever happened to it decides what a caller may say and skip.
	wasFenced, wasFencedOff bool
	wasRenamed              bool
	replacesAnother         bool
}

// PowerOff stops a machine. Its mounts are gone, though the caller still owes the calls that undo them.
func (p *Plugin) PowerOff(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.powerOff(id)
}

func (p *Plugin) powerOff(id string) {
	p.record("power off " + id)
	p.machines[id].off = true
	p.machines[id].outages++
	p.holders.RemoveFunc(func(h Holder) bool { return h.Machine == id })
	for _, d := range p.disks {
		s := d.siteOn(id)
		s.staged.doubt()
		for _, t := range s.targets {
			t.published.doubt()
		}
	}
}

// PowerOn starts a machine again.
func (p *Plugin) PowerOn(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record("power on " + id)
	p.machines[id].off = false
	for _, d := range p.disks {
		d.siteOn(id).deviceLost = p.features.LosesAttachments
	}
}

// CutOff takes a machine's storage away until [Plugin.PowerOn]. The caller may skip the machine's own
// calls and detach at once, but may not say that it is out of service.
func (p *Plugin) CutOff(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cutOff(id)
}

func (p *Plugin) cutOff(id string) {
	p.powerOff(id)
	p.record("fence " + id)
	p.machines[id].wasFenced = true
	for _, d := range p.disks {
		s := d.siteOn(id)
		s.abandoned = s.abandoned || s.mounted()
		s.staged = absent
		clear(s.targets)
		d.prune(id)
	}
}

// Fence is CutOff for a machine that is known to be off, so the caller may say so.
func (p *Plugin) Fence(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fence(id)
}

func (p *Plugin) fence(id string) {
	p.cutOff(id)
	p.machines[id].wasFencedOff = true
}

// Rename is Fence for a machine that will come back under another of the caller's node IDs. Its disks
// stay attached, and the caller may either detach them or take them up under the new ID.
func (p *Plugin) Rename(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fence(id)
	p.record("rename " + id)
	p.machines[id].wasRenamed = true
	for _, d := range p.disks {
		d.siteOn(id).abandoned = false
	}
}

// Replace fences a machine for good, and gives its node ID to another that [Plugin.ServeNode] has added.
// The new one may be asked to undo mounts that only the old one had.
func (p *Plugin) Replace(oldID, newID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fence(oldID)
	p.record("replace " + oldID + " with " + newID)
	p.machines[newID].replacesAnother = true
}
