package memplugin

import (
	"cmp"
	"maps"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
)

// performHost takes a step of a host volume, on a node that is on.
func (p *Plugin) performHost(step claims.Step) (claims.Outcome, error) {
	spec, status := step.Volume.Spec, step.Volume.Status
	id := HostDisk(step.Node, cmp.Or(status.Path, "/volumes/"+spec.ID))
	switch step.Token.Kind {
	case claims.Delete:
		delete(p.disks, id)
		p.machines[step.Node].forget(spec.ID)
		return claims.Outcome{}, nil
	case claims.Adopt, claims.Expand:
		if p.disks[id] == nil && !step.AcceptLoss {
			return claims.Outcome{}, finalf("there is no disk %s", id)
		}
	case claims.Create:
	default:
		return claims.Outcome{}, finalf("a host volume has no %s step", step.Token.Kind)
	}

	d := p.ensureDisk(id)
	d.Volume = spec.Key()
	if step.Token.Kind != claims.Adopt {
		d.Bytes = max(d.Bytes, spec.MinBytes)
	}
	if step.Token.Kind != claims.Expand {
		m := p.machines[step.Node]
		m.forget(spec.ID)
		m.dynamic[spec.Name] = fingerprint.HostVolume{ID: spec.ID, Path: id.Path, Namespace: d.Volume.Namespace, Incarnation: status.Incarnation}
	}
	return claims.Outcome{Bytes: d.Bytes, Path: id.Path}, nil
}

// forget has the machine stop reporting a dynamic volume.
func (m *machine) forget(volumeID string) {
	maps.DeleteFunc(m.dynamic, func(_ string, report fingerprint.HostVolume) bool { return report.ID == volumeID })
}
