package transition_test

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// capable is a controller that does all that a volume's life asks of it.
var capable = fingerprint.CSIController{Healthy: true, Creates: true, Expands: true, ExpandsOnline: true, Snapshots: true, Modifies: true}

// withLocalControllers returns a store of n1 in zone a and n2 in zone b, each with a controller of its own.
func withLocalControllers(t *testing.T) fixture.Store {
	s := withNodes(t)
	for _, id := range []volume.NodeID{"n1", "n2"} {
		s.Edit(id, func(n *fingerprint.Node) {
			n.CSIControllers = map[volume.PluginID]fingerprint.CSIController{"ebs": capable}
		})
	}
	return s
}

// withDisk returns a store with a capable controller, and the ready volume db of 10 bytes.
func withDisk(t *testing.T) fixture.Store {
	s := withController(t, capable)
	s.Do(statestore.CreateVolume{Spec: toCreate("db")})
	s.Complete("create db", claims.Outcome{ExternalID: "vol-db", Bytes: 10})
	return s
}

// create returns the command that creates a CSI volume of some size, with any further changes to its spec.
func create(id string, bytes int64, changes ...func(*volume.Spec)) statestore.CreateVolume {
	spec := toCreate(id)
	spec.MinBytes = bytes
	for _, change := range changes {
		change(&spec)
	}
	return statestore.CreateVolume{Spec: spec}
}

// update returns the command that submits a stored volume's spec again, with any changes.
func update(s fixture.Store, id string, changes ...func(*volume.Spec)) statestore.UpdateVolume {
	spec := s.Volume(id).Spec
	for _, change := range changes {
		change(&spec)
	}
	return statestore.UpdateVolume{Spec: spec}
}

func doubled(spec *volume.Spec) { spec.MinBytes *= 2 }

func requiring(zones ...string) func(*volume.Spec) {
	return func(spec *volume.Spec) {
		for _, zone := range zones {
			spec.Topology = append(spec.Topology, fixture.Zone(zone)...)
		}
	}
}

func preferring(zone string) func(*volume.Spec) {
	return func(spec *volume.Spec) { spec.Preferred = fixture.Zone(zone) }
}

func cloningDB(spec *volume.Spec) { spec.FromVolume = "db" }

func restoring(id string) func(*volume.Spec) {
	return func(spec *volume.Spec) { spec.FromSnapshot = id }
}

// writeDB returns the placement of an alloc that writes the volume db.
func writeDB(id volume.AllocID, node volume.NodeID) statestore.Place {
	return place(id, node, fixture.UseCSI("db", volume.SingleNodeWriter))
}

// failWith reports that the one due step, which must print as given, failed.
func failWith(s fixture.Store, step string, failure claims.Failure) {
	failure.Message = "it went wrong"
	s.Do(statestore.FailStep{Token: s.Steps(step)[0].Token, Failure: failure})
}

// badFields returns the paths of the fields for which a command is refused.
func badFields(t *testing.T, s fixture.Store, command statestore.Command) []string {
	t.Helper()
	_, err := s.Apply(command)
	must.Error(t, err)
	return fixture.BadFields(t, err)
}
