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
	n.mu.Lock()
	defer n.mu.Unlock()
	return Report{HostVolumes: n.listing.volumes(), HostPlugins: n.workingPlugins()}
}

// Problems lists what cannot be used, in a fixed order.
func (n *Node) Problems() []Problem {
	n.mu.Lock()
	defer n.mu.Unlock()
	problems := slices.Collect(maps.Values(n.listing.problems))
	if n.dirError != nil {
		problems = append(problems, Problem{Err: n.dirError})
	}
	for id, found := range n.plugins {
		if found.problem != nil {
			problems = append(problems, Problem{Plugin: id, Err: found.problem})
		}
	}
	slices.SortFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Error(), b.Error()) })
	return problems
}

// workingPlugins needs n.mu.
func (n *Node) workingPlugins() map[volume.PluginID]fingerprint.HostPlugin {
	working := map[volume.PluginID]fingerprint.HostPlugin{Mkdir: {Version: mkdirVersion, Bytes: n.config.Bytes[Mkdir]}}
	for id, found := range n.plugins {
		if found.problem == nil {
			working[id] = fingerprint.HostPlugin{Version: found.version, Bytes: n.config.Bytes[id]}
		}
	}
	return working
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
	// This comes before the report, so a change between the two is announced again and not missed.
	now := n.edition()
	last := n.announced
	if !evenIfUnchanged && last != nil && now.revision == last.revision && maps.Equal(now.plugins, last.plugins) {
		return nil
	}
	report := n.Report()
	now.plugins = maps.Clone(report.HostPlugins)
	n.announced = nil // a call that fails may still have arrived
	if err := n.config.Announce(ctx, report); err != nil {
		return fmt.Errorf("announcing the node's report: %w", err)
	}
	n.announced = &now
	return nil
}

// edition tells one report from another without a look at each volume.
type edition struct {
	revision uint64 // of the listing
	plugins  map[volume.PluginID]fingerprint.HostPlugin
}

func (n *Node) edition() edition {
	n.mu.Lock()
	defer n.mu.Unlock()
	return edition{revision: n.listing.revision, plugins: n.workingPlugins()}
}
