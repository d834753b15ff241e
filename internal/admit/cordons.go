package admit

import (
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// cordon is where one plugin makes no new volume. The zero value is nowhere.
type cordon struct {
	everywhere bool
	nodes      persist.Vector[struct{}]
}

func cordonOf(s *state.State, plugin volume.PluginID) cordon {
	return cordon{everywhere: s.HasCordon(plugin, ""), nodes: s.CordonedNodes(plugin)}
}

// mask returns the nodes of a page that the cordon covers.
func (c *cordon) mask(page int) uint64 {
	if c.everywhere {
		return wholePage
	}
	return c.nodes.Mask(page)
}

// cordoned reports whether a plugin makes no new volume on a node, which may be empty.
func cordoned(s *state.State, plugin volume.PluginID, node volume.NodeID) bool {
	return s.HasCordon(plugin, "") || s.HasCordon(plugin, node)
}

func describeCordon(s *state.State, plugin volume.PluginID) string {
	if s.HasCordon(plugin, "") {
		return "the plugin is cordoned, and makes no new volume: uncordon it, or use another"
	}
	return "the plugin is cordoned on that node, and makes no new volume there: uncordon it, or go elsewhere"
}

// DescribePause says why a volume takes no new claim, with the way out.
func DescribePause(row *state.VolumeRow) string {
	switch {
	case row.Status.Paused && row.Status.DeleteWhenIdle:
		return "it is paused, and is to be deleted when idle: resume it twice to use it"
	case row.Status.Paused:
		return "it is paused: resume it"
	}
	return "it is to be deleted when idle: resume it to keep it"
}
