package statestore_test

import (
	"encoding/json"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func specWithSecrets() volume.Spec {
	spec := fixture.CSI("db", volume.SingleNodeWriter)
	spec.Secrets = volume.NewSecrets(map[string]string{"key": "hunter2"})
	spec.MountFlags = volume.NewMountFlags("password=hunter2")
	return spec
}

func wantKeptWhole[T statestore.Storable](t *testing.T, value T) {
	t.Helper()
	data := statestore.EncodeValue(value)
	decoded, err := statestore.DecodeValue[T](data)
	must.NoError(t, err)
	must.Eq(t, value, decoded)
	_, err = statestore.DecodeValue[T](data[:len(data)-1])
	must.ErrorIs(t, err, volume.Invalid)
}

func TestAnEncodedValueKeepsItsSecrets(t *testing.T) {
	spec := specWithSecrets()
	template := volume.Template{Plugin: "ebs", Secrets: spec.Secrets, MountFlags: spec.MountFlags}
	requests := []volume.Request{{Name: "data", Kind: volume.CSI, Source: "db", Access: volume.SingleNodeWriter, Template: &template}}
	wantKeptWhole(t, spec)
	wantKeptWhole(t, template)
	wantKeptWhole(t, requests[0])
	wantKeptWhole(t, requests)
	wantKeptWhole(t, claims.Alloc{ID: "a", Job: "web", Index: 2, Requests: requests})
	wantKeptWhole(t, claims.Group{Replicas: 3, Canaries: 1, EveryNode: true, Requests: requests})

	_, err := statestore.DecodeValue[volume.Template](statestore.EncodeValue(spec))
	must.EqError(t, err, "invalid: the value is of another type")
}

func TestARedactedSpecIsRefusedEvenAfterItHasBeenSent(t *testing.T) {
	store := statestore.New()
	_, err := store.Apply(statestore.RegisterVolume{Spec: specWithSecrets()})
	must.NoError(t, err)

	data, err := json.Marshal(specWithSecrets())
	must.NoError(t, err)
	var loaded volume.Spec
	must.NoError(t, json.Unmarshal(data, &loaded))
	for _, command := range []statestore.Command{statestore.UpdateVolume{Spec: loaded}, statestore.RegisterVolume{Spec: loaded}} {
		sent, err := statestore.EncodeCommands(command)
		must.NoError(t, err)
		received, err := statestore.DecodeCommands(sent)
		must.NoError(t, err)
		_, err = store.Apply(received...)
		must.SliceLen(t, 2, fixture.BadFields(t, err))
		must.ErrorContains(t, err, "Secrets")
		must.ErrorContains(t, err, "MountFlags")
	}
}
