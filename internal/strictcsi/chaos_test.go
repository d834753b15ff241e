package strictcsi_test

import (
	"flag"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

const quickSeeds = 20

var seeds = flag.Int("seeds", quickSeeds, "how many seeds TestChaos runs")

// A seed fixes the plugin's features and the dice. The runner's jitter and the order of goroutines
// still vary, so a failure prints the plugin's history.
func TestChaos(t *testing.T) {
	totals, ran := map[string]int{}, 0
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for what, n := range runChaos(t, uint64(seed)) {
					totals[what] += n
				}
			})
			ran++
		})
	}
	t.Logf("%d seeds: %v", ran, totals)
	if ran < quickSeeds {
		return
	}
	for _, what := range slices.AppendSeq([]string{
		"CreateVolume", "DeleteVolume", "ControllerExpandVolume", "ControllerPublishVolume", "ControllerUnpublishVolume",
		"NodeStageVolume", "NodeUnstageVolume", "NodePublishVolume", "NodeUnpublishVolume", "NodeExpandVolume",
		"failed call", "lost reply", "hung call", "refused call", "lost report", "lost acknowledgement", "mount checked",
	}, maps.Keys(events)) {
		must.Positive(t, totals[what], must.Sprintf("no run had a %q", what))
	}
}

// chaos is the users and the misfortunes of a cluster.
type chaos struct {
	*cluster
	dice     *rand.Rand
	features strictcsi.Features
	placed   int
}

// Each event reports whether it found anything to do.
var events = map[string]struct {
	weight int
	happen func(*chaos) bool
}{
	"create":          {5, (*chaos).create},
	"resize":          {3, (*chaos).resize},
	"delete":          {1, (*chaos).delete},
	"place":           {10, (*chaos).place},
	"hand over":       {3, (*chaos).handOver},
	"release":         {5, (*chaos).release},
	"repeated report": {4, (*chaos).repeatReport},
	"retry":           {2, (*chaos).retryFinal},
	"power off":       {1, func(c *chaos) bool { c.powerOff(pick(c.dice, c.machines...)); return true }},
	"fence":           {1, func(c *chaos) bool { c.fence(pick(c.dice, c.machines...)); return true }},
	"reboot":          {8, (*chaos).reboot},
	"restart":         {2, func(c *chaos) bool { c.restartFromSnapshot(); return true }},
}

func runChaos(t *testing.T, seed uint64) map[string]int {
	dice := rand.New(rand.NewPCG(seed, 0))
	mostly := func() bool { return dice.IntN(4) > 0 }
	features := strictcsi.Features{
		Attaches: mostly(), AttachesReadOnly: mostly(), Stages: mostly(), ExpandsOnline: mostly(), ExpandsOnNodes: mostly(),
		SingleNodeModes: mostly(), Zonal: !mostly(), AttachLimit: dice.IntN(4),
	}
	c := &chaos{cluster: newCluster(t, features, rand.New(rand.NewPCG(seed, 1))), dice: dice, features: features}
	defer func() {
		if t.Failed() {
			t.Logf("%+v\n%s", features, strings.Join(c.plugin.History(), "\n"))
		}
	}()

	var deck []string
	for _, name := range slices.Sorted(maps.Keys(events)) {
		deck = append(deck, slices.Repeat([]string{name}, events[name].weight)...)
	}
	c.locked(func() { c.faulty = true })
	for range 200 {
		if name := pick(dice, deck...); events[name].happen(c) {
			c.locked(func() { c.counts[name]++ })
		}
		c.pass(time.Duration(dice.IntN(3000)) * time.Millisecond)
		c.requireStartableAreMounted()
	}

	c.settle()
	c.requireGrantedAreServed()
	c.tearDown()
	c.stopRunner()
	must.StrNotContains(t, c.log.String(), password)
	must.StrNotContains(t, c.log.String(), mountSecret)
	return c.counts
}

func (c *chaos) volumes() []statestore.VolumeInfo {
	return slices.Collect(c.store.View().Volumes(statestore.Filter{AllNamespaces: true}))
}

func (c *chaos) create() bool {
	modes := []volume.AccessMode{
		volume.SingleNodeWriter, volume.SingleNodeSingleWriter, volume.SingleNodeReaderOnly,
		volume.MultiNodeReaderOnly, volume.MultiNodeSingleWriter, volume.MultiNodeMultiWriter,
	}
	if c.features.SingleNodeModes {
		modes = append(modes, volume.SingleNodeMultiWriter)
	}
	spec := volume.Spec{
		Kind: volume.CSI, Plugin: pluginID, Namespace: pick(c.dice, "", "prod"), ID: pick(c.dice, "db", "../db"),
		MinBytes: pick[int64](c.dice, 100, 100, 100, 100, strictcsi.MaxBytes+1),
		Secrets:  volume.NewSecrets(map[string]string{"password": password}), MountFlags: volume.NewMountFlags("key=" + mountSecret),
	}
	for range 1 + c.dice.IntN(3) {
		attachment := pick(c.dice, volume.FileSystem, volume.FileSystem, volume.BlockDevice)
		spec.Capabilities = append(spec.Capabilities, volume.Capability{Access: pick(c.dice, modes...), Attachment: attachment})
	}
	if c.features.Zonal {
		spec.Topology = volume.Topology{{strictcsi.ZoneKey: "a"}, {strictcsi.ZoneKey: "b"}}
		spec.Preferred = volume.Topology{{strictcsi.ZoneKey: pick(c.dice, "a", "b", "c")}}
	}
	return c.try(statestore.CreateVolume{Spec: spec})
}

// resize grows a volume, or corrects one that failed for being too large.
func (c *chaos) resize() bool {
	return withAny(c.dice, c.volumes(), func(v statestore.VolumeInfo) bool {
		v.Spec.MinBytes = v.Spec.MinBytes%strictcsi.MaxBytes + 100
		return c.try(statestore.UpdateVolume{Spec: v.Spec})
	})
}

func (c *chaos) delete() bool {
	return withAny(c.dice, c.volumes(), func(v statestore.VolumeInfo) bool {
		return c.try(statestore.DeleteVolume{Volume: v.Spec.Key()})
	})
}

func (c *chaos) place() bool {
	return withAny(c.dice, c.volumes(), func(first statestore.VolumeInfo) bool {
		alloc := claims.Alloc{Namespace: first.Spec.Namespace}
		for i, v := range []statestore.VolumeInfo{first, pick(c.dice, c.volumes()...)}[:pick(c.dice, 1, 1, 1, 2)] {
			capability := pick(c.dice, v.Spec.Capabilities...)
			alloc.Requests = append(alloc.Requests, volume.Request{
				Name: "r" + strconv.Itoa(i), Kind: volume.CSI, Source: v.Spec.ID, Access: capability.Access, Attachment: capability.Attachment,
				ReadOnly: capability.Access.ReaderOnly() || c.dice.IntN(3) == 0,
			})
		}
		return c.placeAfter(alloc)
	})
}

// placeAfter places and mounts a new alloc like this one, in one batch with the commands.
func (c *chaos) placeAfter(alloc claims.Alloc, commands ...statestore.Command) bool {
	c.placed++
	alloc.ID = volume.AllocID("a" + strconv.Itoa(c.placed))
	return c.try(append(commands, statestore.Place{Alloc: alloc, Node: pick(c.dice, c.machines...).id}, statestore.Mount{Alloc: alloc.ID})...)
}

func (c *chaos) allocs() []claims.Alloc { return slices.Collect(c.store.View().Allocs()) }

func (c *chaos) handOver() bool {
	return withAny(c.dice, c.allocs(), func(old claims.Alloc) bool { return c.placeAfter(old, statestore.Stop{Alloc: old.ID}) })
}

func (c *chaos) release() bool {
	return withAny(c.dice, c.allocs(), func(alloc claims.Alloc) bool { return c.try(statestore.Release{Alloc: alloc.ID}) })
}

// repeatReport delivers one of the latest reports, or any, again or late.
func (c *chaos) repeatReport() bool {
	var reports []statestore.Command
	c.locked(func() { reports = c.reports[max(0, len(c.reports)-pick(c.dice, 3, len(c.reports))):] })
	return withAny(c.dice, reports, func(report statestore.Command) bool {
		c.try(report)
		return true
	})
}

func (c *chaos) reboot() bool {
	m := pick(c.dice, c.machines...)
	if !m.off {
		return false
	}
	c.boot(m)
	return true
}

func withAny[T any](dice *rand.Rand, from []T, do func(T) bool) bool {
	return len(from) > 0 && do(pick(dice, from...))
}

func (c *chaos) mountOf(view *statestore.View, claim claims.Claim) strictcsi.Mount {
	v, _ := view.Volume(claim.Volume.Key)
	mount, mounted := c.plugin.MountAt(v.Status.ExternalID, claim.ExternalNodeID, claim.Path)
	must.True(c.t, mounted, must.Sprintf("%s is not mounted for %s on %s", claim.Volume, claim.Alloc, claim.Node))
	return mount
}

// requireStartableAreMounted holds the store's word against the plugin's.
func (c *chaos) requireStartableAreMounted() {
	view := c.store.View()
	for alloc := range view.Allocs() {
		for _, claim := range view.ClaimsOfAlloc(alloc.ID) {
			if view.CanStart(alloc.ID) && !c.machine(claim.Node).off {
				must.Eq(c.t, claim.ReadOnly, c.mountOf(view, claim).ReadOnly)
				c.locked(func() { c.counts["mount checked"]++ })
			}
		}
	}
}

// requireGrantedAreServed is what must hold once no step is due.
func (c *chaos) requireGrantedAreServed() {
	view := c.store.View()
	for _, v := range c.volumes() {
		for _, claim := range view.ClaimsOnVolume(v.Spec.Key()) {
			must.NotEq(c.t, claims.Releasing, claim.Phase)
			if claim.Phase.Holds() {
				wanted := v.Status.Bytes
				if c.features.ExpandsOnline {
					wanted = v.Spec.MinBytes
				}
				must.GreaterEq(c.t, wanted, c.mountOf(view, claim).Bytes)
			}
		}
	}
}

// tearDown releases and deletes everything, still under faults, and requires that nothing is left.
func (c *chaos) tearDown() {
	underFaults := func(commands []statestore.Command) {
		c.locked(func() { c.faulty = true })
		c.apply(commands...)
		c.pass(3 * time.Second)
		c.restartFromSnapshot()
		c.pass(10 * time.Second)
		c.settle()
	}
	var releases, deletes []statestore.Command
	for _, alloc := range c.allocs() {
		releases = append(releases, statestore.Release{Alloc: alloc.ID})
	}
	underFaults(releases)
	for _, v := range c.volumes() {
		deletes = append(deletes, statestore.DeleteVolume{Volume: v.Spec.Key()})
	}
	underFaults(deletes)

	must.SliceEmpty(c.t, c.plugin.Remains())
	must.SliceEmpty(c.t, c.allocs())
	must.SliceEmpty(c.t, c.volumes())
	for _, m := range c.machines {
		must.False(c.t, c.store.View().PluginNeeded(m.id, pluginID))
		left, err := filepath.Glob(filepath.Join(m.dir, "*", "*"))
		must.NoError(c.t, err)
		must.SliceEmpty(c.t, left, must.Sprint("directories left: ", left))
	}
}

// The runner drops a step at its final failure. If an earlier attempt's report could undo that, the
// step would seem to be under way while nobody performed it.
func TestLateFailureLeavesAFinalOneStanding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, strictcsi.Features{}, rand.New(rand.NewPCG(0, 0)))
		spec := volume.Spec{Kind: volume.CSI, Plugin: pluginID, ID: "db", Capabilities: []volume.Capability{{Access: volume.SingleNodeWriter}}}
		c.apply(statestore.CreateVolume{Spec: spec})
		c.settle()
		code := codes.Unavailable
		c.plugin.Inject(func(strictcsi.Call) strictcsi.Fault {
			defer func() { code = codes.Unauthenticated }()
			return strictcsi.Fault{Code: code}
		})
		c.apply(statestore.DeleteVolume{Volume: spec.Key()})
		c.pass(time.Minute)
		c.try(c.reports[len(c.reports)-2])
		c.plugin.Inject(nil)
		c.settle()
		must.SliceEmpty(t, c.plugin.Remains())
	})
}
