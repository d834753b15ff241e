package statestore_test

import (
	"testing"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var nightly = fixture.Key("nightly")

// addControlledDisk gives a store the node n1, a controller that can do anything but attach, and the volume db of 10 bytes.
func addControlledDisk(s fixture.Store) {
	controller := fingerprint.CSIController{Healthy: true, Creates: true, Expands: true, ExpandsOnline: true, Snapshots: true, Modifies: true}
	db := fixture.CSI("db", volume.SingleNodeWriter)
	db.Bytes = 10
	s.Do(statestore.PutNode{Node: fixture.Node("n1", "a")},
		statestore.PutNode{Node: fingerprint.Node{ID: "c", CSIControllers: map[volume.PluginID]fingerprint.CSIController{"ebs": controller}}},
		statestore.RegisterVolume{Spec: db})
}

func withControlledDisk(t *testing.T) fixture.Store {
	s := fixture.NewStore(t)
	addControlledDisk(s)
	return s
}

// takeOfDB returns the command that takes a snapshot of the volume db.
func takeOfDB(id string) statestore.TakeSnapshot {
	return statestore.TakeSnapshot{Spec: volume.SnapshotSpec{ID: id, Source: "db"}}
}

// newestToken returns the token of the step that became due last.
func newestToken(s fixture.Store) (token claims.Token) {
	for step := range s.View().Steps() {
		token = step.Token
	}
	return token
}
