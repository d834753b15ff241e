package admit

import (
	"fmt"

	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// DescribeCopy names what is being made from a volume, with the way out.
func DescribeCopy(s *state.State, source *state.VolumeRow) string {
	plugin, externalID := source.Spec.Plugin, source.Status.ExternalID
	for owner := range s.OwnersAfter(0) {
		switch row := owner.(type) {
		case *state.VolumeRow:
			if row.BeingMade() && row.Spec.Plugin == plugin && row.Spec.CloneID == externalID {
				return describeCopier("volume", row.ID(), source.ID())
			}
		case *state.SnapshotRow:
			if row.BeingTaken() && row.Spec.Plugin == plugin && row.Status.SourceExternalID == externalID {
				return describeCopier("snapshot", row.ID(), source.ID())
			}
		}
	}
	return ""
}

// DescribeRestore names the volume that is being made from a snapshot, with the way out.
func DescribeRestore(s *state.State, source *state.SnapshotRow) string {
	for owner := range s.OwnersAfter(0) {
		row, isVolume := owner.(*state.VolumeRow)
		if isVolume && row.BeingMade() && row.Spec.Plugin == source.Spec.Plugin && row.Spec.SnapshotID == source.Status.ExternalID {
			return describeCopier("volume", row.ID(), source.ID())
		}
	}
	return ""
}

func describeCopier(kind string, copier, source volume.Key) string {
	if copier.Namespace != source.Namespace {
		return fmt.Sprintf("a %s of another namespace is still being made from it: wait for that", kind)
	}
	return fmt.Sprintf("%s %s is still being made from it: wait for that, or abandon that %[1]s", kind, copier.ID)
}
