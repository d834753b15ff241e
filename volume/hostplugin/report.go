package hostplugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// Report is the part of a [fingerprint.Node] that this package knows. It is a copy.
type Report struct {
	HostVolumes map[string]fingerprint.HostVolume
	HostPlugins map[volume.PluginID]fingerprint.HostPlugin
}

// Problem says why something is left out of the report.
type Problem struct {
	// Plugin is set for a plugin that was skipped, and VolumeID for a volume. For an unreadable
	// record or directory neither is, and Err names the file.
	Plugin   volume.PluginID
	VolumeID string
	Err      error
}

// Error names the subject and the cause.
func (p Problem) Error() string {
	switch {
	case p.Plugin != "":
		return fmt.Sprintf("plugin %q is skipped: %v", p.Plugin, p.Err)
	case p.VolumeID != "":
		return fmt.Sprintf("volume %s is left out: %v", p.VolumeID, p.Err)
	}
	return p.Err.Error()
}

// Unwrap returns the cause.
func (p Problem) Unwrap() error { return p.Err }

// Report returns the plugins that answered and the volumes that are present, static ones included.
func (n *Node) Report() Report {
	report, _ := n.inventory()
	return report
}

// Problems lists what the report leaves out, in a fixed order.
func (n *Node) Problems() []Problem {
	_, problems := n.inventory()
	slices.SortFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Error(), b.Error()) })
	return problems
}

func (n *Node) inventory() (Report, []Problem) {
	n.mu.Lock()
	defer n.mu.Unlock()
	report := Report{
		HostVolumes: map[string]fingerprint.HostVolume{},
		HostPlugins: map[volume.PluginID]fingerprint.HostPlugin{Mkdir: {Version: mkdirVersion, Bytes: n.config.Bytes[Mkdir]}},
	}
	var problems []Problem
	if n.dirError != nil {
		problems = append(problems, Problem{Err: n.dirError})
	}
	for id, found := range n.plugins {
		if found.problem != nil {
			problems = append(problems, Problem{Plugin: id, Err: found.problem})
		} else {
			report.HostPlugins[id] = fingerprint.HostPlugin{Version: found.version, Bytes: n.config.Bytes[id]}
		}
	}

	// Two records share a name only if one was unreadable when the other was made. The newer wins.
	owners := map[string]record{}
	for _, e := range n.entries {
		if e.problem != nil {
			problems = append(problems, Problem{VolumeID: e.ID, Err: e.problem})
		}
		if !e.present {
			continue
		}
		newer := e.record
		if older, clash := owners[e.Name]; clash {
			if cmp.Or(cmp.Compare(newer.Serial, older.Serial), cmp.Compare(newer.ID, older.ID)) < 0 {
				newer, older = older, newer
			}
			problems = append(problems, Problem{VolumeID: older.ID, Err: fmt.Errorf("a newer volume has its name, %q", e.Name)})
		}
		owners[e.Name] = newer
	}
	maps.Copy(report.HostVolumes, n.config.Static)
	for name, r := range owners {
		report.HostVolumes[name] = fingerprint.HostVolume{Path: r.Path, ID: r.ID}
	}
	return report, problems
}

// Announce passes the present report to Config.Announce, changed or not. Call it after [Open], and
// whenever the rest of the node's fingerprint changes: it takes turns with the node's own
// announcements, so an old report never overtakes a new one.
func (n *Node) Announce(ctx context.Context) error {
	return n.whileOpen(func() error { return n.announce(ctx, true) })
}

func (n *Node) announce(ctx context.Context, evenIfUnchanged bool) error {
	if n.config.Announce == nil {
		return nil
	}
	select {
	case n.announcing <- struct{}{}:
		defer func() { <-n.announcing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	now, last := n.Report(), n.announced
	if !evenIfUnchanged && last != nil && maps.Equal(now.HostVolumes, last.HostVolumes) && maps.Equal(now.HostPlugins, last.HostPlugins) {
		return nil
	}
	n.announced = nil // a call that fails may still have arrived
	if err := n.config.Announce(ctx, Report{maps.Clone(now.HostVolumes), maps.Clone(now.HostPlugins)}); err != nil {
		return fmt.Errorf("announcing the node's report: %w", err)
	}
	n.announced = &now
	return nil
}
