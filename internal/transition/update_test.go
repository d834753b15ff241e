package transition_test

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func TestAnUpdateKeepsWhatItLeavesOut(t *testing.T) {
	s, bare := withNodes(t), fixture.CSI("db", volume.SingleNodeWriter)
	full := bare
	full.Secrets = volume.NewSecrets(map[string]string{"key": "value"})
	full.MountFlags = volume.NewMountFlags("noatime")
	full.Context = map[string]string{"pool": "p"}
	s.Do(statestore.RegisterVolume{Spec: full}, statestore.UpdateVolume{Spec: bare})
	must.True(t, full.Equal(s.Volume("db").Spec))
	s.Do(statestore.UpdateVolume{Spec: bare, ClearSecrets: true, ClearMountFlags: true, ClearContext: true})
	must.True(t, bare.Equal(s.Volume("db").Spec))
}

func TestNewMountFlagsApplyFromTheNextAttachment(t *testing.T) {
	s, spec := withNodes(t), fixture.CSI("db", volume.MultiNodeMultiWriter)
	use := fixture.UseCSI("db", volume.MultiNodeMultiWriter)
	s.Do(statestore.RegisterVolume{Spec: spec}, place("a", "n1", use), statestore.Mount{Alloc: "a"})
	spec.MountFlags = volume.NewMountFlags("noatime")
	s.Do(statestore.UpdateVolume{Spec: spec}, place("b", "n2", use), statestore.Mount{Alloc: "b"})
	steps := s.Steps("publish db on n1 for a", "publish db on n2 for b")
	must.SliceEmpty(t, steps[0].Volume.Spec.MountFlags.Reveal())
	must.Eq(t, []string{"noatime"}, steps[1].Volume.Spec.MountFlags.Reveal())
}

func TestAChangeThatThePluginWouldNeverHearOfIsInvalid(t *testing.T) {
	s, spec := withNodes(t), fixture.Host("dir", "n1", 0)
	s.CreateHost(spec)
	spec.Parameters = map[string]string{"mode": "0700"}
	must.EqOp(t, "Parameters", s.Refuses(volume.Invalid, statestore.UpdateVolume{Spec: spec}).Fields[0].Path)
}

func TestAStoredBlockVolumeKeepsItsFileSystemType(t *testing.T) {
	s, spec := fixture.NewStore(t), fixture.CSI("db", volume.SingleNodeWriter)
	spec.Capabilities[0].Attachment = volume.BlockDevice
	spec.FSType = "xfs"
	s.Refuses(volume.Invalid, statestore.RegisterVolume{Spec: spec})
	s.Do(statestore.RegisterVolume{Spec: spec}, statestore.Format1{})
	spec.Secrets = volume.NewSecrets(map[string]string{"key": "rotated"})
	s.Do(statestore.UpdateVolume{Spec: spec})
}

func TestAMadeVolumeKeepsItsParametersWhileItIsBeingRecovered(t *testing.T) {
	s := withNodes(t)
	s.Do(statestore.CreateVolume{Spec: fixture.Host("dir", "n1", 0)})
	s.Complete("create dir on n1", claims.Outcome{Path: "/volumes/dir"})
	s.Do(statestore.RecoverVolume{Volume: fixture.Key("dir")})
	must.Eq(t, []string{"Parameters"}, badFields(t, s, update(s, "dir", func(spec *volume.Spec) { spec.Parameters = pairs{"mode": "0700"} })))
}
