package hostplugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// Report is the part of a [fingerprint.Node] that this package knows. It is a copy.
type Report struct {
	HostVolumes map[string]fingerprint.HostVolume
	HostPlugins map[volume.PluginID]fingerprint.HostPlugin
}

// Problem says why a plugin or a volume cannot be used.
type Problem struct {
	// Plugin is set for a plugin that was skipped, and VolumeID for a volume. For an unreadable
	// directory, or a file that no volume could have, neither is, and Err names it.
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
		return fmt.Sprintf("volume %s cannot be used: %v", p.VolumeID, p.Err)
	}
	return p.Err.Error()
}

// Unwrap returns the cause.
func (p Problem) Unwrap() error { return p.Err }

// Report returns the plugins that answered and the volumes, static ones included. A volume that cannot be
// used has a Problem. If it has no path, or its name is lost or another's, it comes under a made-up name.
func (n *Node) Report() Report {
	report, _ := n.inventory()
	return report
}

// Problems lists what cannot be used, in a fixed order.
func (n *Node) Problems() []Problem {
	_, problems := n.inventory()
	slices.SortFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Error(), b.Error()) })
	return problems
}

func (n *Node) inventory() (Report, []Problem) {
	n.mu.Lock()
	defer n.mu.Unlock()
	report := Report{
		HostVolumes: make(map[string]fingerprint.HostVolume, len(n.entries)+len(n.config.Static)),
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

	maps.Copy(report.HostVolumes, n.config.Static)
	var nameless []fingerprint.HostVolume
	for _, e := range n.entries {
		reported := fingerprint.HostVolume{ID: cmp.Or(e.ID, e.likelyID), Namespace: e.Namespace, Incarnation: e.Incarnation}
		problem := e.problem
		hasName := !e.unfinished()
		if hasName && n.nameIsAnothers(&e.record) {
			hasName = false
			problem = fmt.Errorf("a newer volume has its name, %q: delete that one, or have the node forget either", e.Name)
		}
		if problem != nil {
			problems = append(problems, Problem{VolumeID: reported.ID, Err: problem})
			reported.Problem = problemText(problem)
		}
		reported.Path = e.Path
		switch {
		case hasName:
			report.HostVolumes[e.Name] = reported
		case problem != nil && reported.ID != "":
			nameless = append(nameless, reported)
		}
	}
	addNameless(report.HostVolumes, nameless)
	return report, problems
}

// nameIsAnothers reports whether a newer volume has r's name, which happens only if one record was
// unreadable when the other was made. It needs n.mu.
func (n *Node) nameIsAnothers(r *record) bool {
	if n.names[r.Name].Size() == 1 {
		return false
	}
	return slices.ContainsFunc(n.named(r.Name), func(other record) bool {
		return !other.unfinished() && cmp.Or(cmp.Compare(other.Serial, r.Serial), cmp.Compare(other.ID, r.ID)) > 0
	})
}

// addNameless reports volumes under names that are free, so that their problems reach the store.
func addNameless(volumes map[string]fingerprint.HostVolume, nameless []fingerprint.HostVolume) {
	for _, reported := range nameless {
		name := "unusable:" + reported.ID
		for attempt := 2; volumes[name] != (fingerprint.HostVolume{}); attempt++ {
			name = fmt.Sprintf("unusable:%s:%d", reported.ID, attempt)
		}
		volumes[name] = reported
	}
}

// problemText is short, and safe for a terminal.
func problemText(problem error) string {
	text := check.Printable(problem.Error())
	return strings.ToValidUTF8(text[:min(len(text), check.MaxMessage)], "")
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
	now := n.Report()
	last := n.announced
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
