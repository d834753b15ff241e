package storetest

import (
	"pgregory.net/rapid"

	"github.com/berth/berth/volume"
)

// The pools. The first of each is the commonest, and what a failure shrinks to. Some names are
// prefixes of others, and "shared" is the ID of a CSI volume, a host volume and a snapshot.
var (
	nodeIDs             = []volume.NodeID{"n1", "n2", "n3", "n10"}
	allocIDs            = []volume.AllocID{"a1", "a2", "a3", "a4", "a5", "a6", "a7", "a8", "a9", "a10", "a11", "a12"}
	jobs                = []string{"web", "web2"}
	csiIDs              = []string{"shared", "db[0]", "db[1]", "db", "logs"}
	diskIDs             = []string{"disk1", "disk2", "disk3", "disk4", "disk5", "disk6", "disk7", "disk10"}
	hostIDs             = []string{"h1", "h2", "h3", "h4", "h10", "shared"}
	hostNames           = []string{"data", "cache", "data[0]", "data[1]"}
	snapshotIDs         = []string{"backup", "shared", "db", "backup2"}
	externalSnapshotIDs = []string{"snap1", "snap2", "snap3", "snap4", "snap5", "snap10"}
	requestIDs          = []string{"r1", "r2", "r3"}
	zones               = []string{"a", "b"}
	csiPlugins          = []volume.PluginID{"ebs", "nfs"}
	hostPlugins         = []volume.PluginID{"mkdir", "lvm"}
	csiModes            = []volume.AccessMode{
		volume.SingleNodeWriter, volume.MultiNodeMultiWriter, volume.SingleNodeMultiWriter, volume.MultiNodeSingleWriter,
		volume.MultiNodeReaderOnly, volume.SingleNodeSingleWriter, volume.SingleNodeReaderOnly,
	}
	hostModes = []volume.AccessMode{
		volume.SingleNodeWriter, volume.SingleNodeSingleWriter, volume.SingleNodeMultiWriter, volume.SingleNodeReaderOnly,
	}
)

const gib = 1 << 30

var anyUint64 = rapid.Uint64()

// below draws from [0, n) and shrinks to 0. The ranges of rapid favour small values too strongly
// for weighted choices.
func below(t *rapid.T, n int) int { return int(anyUint64.Draw(t, "choice") % uint64(n)) }

// chance is true about that often, and shrinks to false.
func chance(t *rapid.T, percent int) bool { return below(t, 100) >= 100-percent }

func pick[T any](t *rapid.T, pool []T) T { return pool[below(t, len(pool))] }

func oneOf[T any](t *rapid.T, pool ...T) T { return pick(t, pool) }

// maybe returns the value about that often, and otherwise zero.
func maybe[T any](t *rapid.T, percent int, value T) (drawn T) {
	if chance(t, percent) {
		return value
	}
	return drawn
}

// mostly draws from likely if it can, but now and then from the whole pool.
func mostly[T any](t *rapid.T, likely, pool []T) T {
	if chance(t, 8) || len(likely) == 0 {
		return pick(t, pool)
	}
	return pick(t, likely)
}

// weighted is one way to draw a T, with how often to take it.
type weighted[T any] struct {
	weight int
	draw   T
}

func pickWeighted[T any](t *rapid.T, choices []weighted[T]) T {
	total := 0
	for _, choice := range choices {
		total += choice.weight
	}
	i := 0
	for left := below(t, total); left >= choices[i].weight; i++ {
		left -= choices[i].weight
	}
	return choices[i].draw
}

// repeat calls step some 5*scale times. Shrinking can drop any one call, down to none.
func repeat(t *rapid.T, scale int, step func(*rapid.T)) {
	call := rapid.Custom(func(t *rapid.T) struct{} {
		step(t)
		return struct{}{}
	})
	rapid.SliceOfN(rapid.SliceOf(call), (scale+1)/2, 2*scale).Draw(t, "repeat")
}

func where[T any](all []T, keep func(T) bool) (kept []T) {
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func drawNamespace(t *rapid.T) string {
	return maybe(t, 20, oneOf(t, "prod", volume.DefaultNamespace))
}

func drawBytes(t *rapid.T) int64 { return int64(below(t, 5)) * gib }

func drawMap(t *rapid.T) map[string]string {
	return maybe(t, 30, map[string]string{"tier": oneOf(t, "gold", "iron")})
}

func drawLabels(t *rapid.T) map[string]string {
	return maybe(t, 20, map[string]string{"team": oneOf(t, "red", "blue")})
}

func drawMutableParameters(t *rapid.T) map[string]string {
	return map[string]string{oneOf(t, "iops", "throughput"): oneOf(t, "100", "200")}
}
