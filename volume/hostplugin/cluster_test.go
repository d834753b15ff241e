//go:build unix

package hostplugin

import (
	"context"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// cluster is a rig with a store, whose steps it takes after each command.
type cluster struct {
	*rig
	store *statestore.Store
	taken []claims.Step
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{store: statestore.New()}
	c.rig = newRig(t, func(config *Config) { config.Announce = c.putNode })
	must.NoError(t, c.Announce(t.Context()))
	return c
}

func (c *cluster) putNode(_ context.Context, report Report) error {
	node := fingerprint.Node{ID: c.with.NodeID, HostVolumes: report.HostVolumes, HostPlugins: report.HostPlugins}
	_, err := c.store.Apply(statestore.PutNode{Node: node})
	return err
}

// submit applies commands, and takes once each step that is then due and has not failed for good.
func (c *cluster) submit(commands ...statestore.Command) {
	c.t.Helper()
	_, err := c.store.Apply(commands...)
	must.NoError(c.t, err)
	for _, step := range slices.Collect(c.store.View().Steps()) {
		if step.Failure.Final {
			continue
		}
		c.taken = append(c.taken, step)
		outcome, failure := c.Perform(c.t.Context(), step)
		var result statestore.Command = statestore.CompleteStep{Token: step.Token, Outcome: outcome}
		if failure != nil {
			result = statestore.FailStep{Token: step.Token, Failure: claims.FailureOf(failure)}
		}
		if _, due := c.store.View().Step(step.Token); due {
			_, err = c.store.Apply(result)
			must.NoError(c.t, err)
		}
	}
}

// repeatSteps sends every step so far to the node again, whatever it makes of them.
func (c *cluster) repeatSteps() {
	for _, step := range c.taken {
		_ = c.try(step)
	}
}

var theVolume = volume.Key{ID: "Vol"}

func (c *cluster) spec(plugin volume.PluginID) volume.Spec {
	return volume.Spec{Kind: volume.Host, ID: theVolume.ID, Name: "data", Plugin: plugin, Node: c.with.NodeID, MinBytes: 10}
}

// provide makes theVolume at volumes/Vol, with a file in it. With no plugin it is registered.
func (c *cluster) provide(plugin volume.PluginID) {
	c.t.Helper()
	spec := c.spec(plugin)
	if plugin == "" {
		spec.Path = c.mkdir("volumes/Vol")
		c.submit(statestore.RegisterVolume{Spec: spec})
	} else {
		c.submit(statestore.CreateVolume{Spec: spec})
	}
	c.isReady()
	c.write("volumes/Vol/file", "kept", 0o600)
}

func (c *cluster) reboot() {
	c.t.Helper()
	c.restart()
	must.NoError(c.t, c.Announce(c.t.Context()))
}

func (c *cluster) refresh() { must.NoError(c.t, c.Refresh(c.t.Context())) }

func (c *cluster) status() volume.Status {
	info, _ := c.store.View().Volume(theVolume)
	return info.Status
}

func (c *cluster) isReady() {
	c.t.Helper()
	must.Eq(c.t, volume.Ready, c.status().State, must.Sprint(c.status().Message))
}

func (c *cluster) hasItsData() {
	c.t.Helper()
	c.isReady()
	must.Eq(c.t, "kept", c.read("volumes/Vol/file"))
}

func (c *cluster) isNotReady(message string) {
	c.t.Helper()
	must.NotEq(c.t, volume.Ready, c.status().State)
	must.StrContains(c.t, c.status().Message, message)
}

func forEachOrigin(t *testing.T, test func(c *cluster, plugin volume.PluginID)) {
	t.Parallel()
	for name, plugin := range map[string]volume.PluginID{"executable": "disk", "mkdir": Mkdir, "registered": ""} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.provide(plugin)
			test(c, plugin)
		})
	}
}
