package statestore_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// readAll returns what one typed reading gives of the rows, and checks that it reads one kind alone.
func readAll[T any](t *testing.T, view *statestore.View, kind statestore.RowKind, read func(statestore.Row) (T, bool)) (values []T) {
	for _, row := range append(slices.Collect(view.Rows()), statestore.Row{}) {
		value, ok := read(row)
		must.EqOp(t, row.Kind() == kind, ok, must.Sprint(kind, " of a row of kind ", row.Kind()))
		if ok {
			values = append(values, value)
		}
	}
	must.SliceNotEmpty(t, values)
	return values
}

func TestRowsReadAsTheQueriesAnswer(t *testing.T) {
	view := restoreGolden(t, "v2/snapshot").View()
	identical(t, slices.Collect(view.Nodes()), readAll(t, view, statestore.NodeRow, statestore.Row.Node))
	identical(t, slices.Collect(view.Pins()), readAll(t, view, statestore.PinRow, statestore.Row.Pin))
	for _, v := range readAll(t, view, statestore.VolumeRow, statestore.Row.Volume) {
		info, _ := view.Volume(v.Spec.Key())
		identical(t, info.Volume, v)
	}
	for _, info := range readAll(t, view, statestore.AllocRow, statestore.Row.Alloc) {
		alloc, _ := view.Alloc(info.ID)
		identical(t, alloc, info.Alloc)
		want := view.ClaimsOfAlloc(info.ID)
		for i := range want {
			if want[i].Kind == volume.Host {
				want[i].Path = info.Claims[i].Path // the query follows the node's reports
			}
		}
		identical(t, want, info.Claims)
		must.EqOp(t, info.Claims[0].Node, info.Node)
	}
	must.Eq(t, []statestore.AttachmentInfo{{
		Volume: fixture.Key("db"), Node: "n1", ExternalNodeID: "i-1", At: claims.Publish, Attaches: true, Stages: true, StagingPath: "/staging",
	}}, readAll(t, view, statestore.AttachmentRow, statestore.Row.Attachment))

	counters := readAll(t, view, statestore.CountersRow, statestore.Row.Counters)[0]
	steps := slices.Collect(view.Steps())
	must.EqOp(t, view.Version(), counters.Version)
	must.EqOp(t, steps[len(steps)-1].Token.Serial, counters.Serial)
	must.Len(t, counters.Rows+1, slices.Collect(view.Rows()))
}

func TestWhatIsReadFromARowIsACopy(t *testing.T) {
	s := restoreGolden(t, "v2/snapshot")
	before := s.Snapshot()
	for _, node := range readAll(t, s.View(), statestore.NodeRow, statestore.Row.Node) {
		clear(node.Fingerprint.CSINodes)
	}
	for _, v := range readAll(t, s.View(), statestore.VolumeRow, statestore.Row.Volume) {
		clear(v.Spec.Capabilities)
	}
	for _, alloc := range readAll(t, s.View(), statestore.AllocRow, statestore.Row.Alloc) {
		clear(alloc.Requests)
		clear(alloc.Claims)
	}
	must.Eq(t, before, s.Snapshot())
}

func TestPrintingARowOrAnEntryShowsNoSecret(t *testing.T) {
	spec := fixture.CSI("db", volume.SingleNodeWriter)
	spec.Secrets = volume.NewSecrets(map[string]string{"password": "hunter2"})
	staged, err := statestore.New().Stage(statestore.RegisterVolume{Spec: spec})
	must.NoError(t, err)
	for _, value := range []any{staged.Entry(), staged.Entry().Changes(), slices.Collect(staged.View().Rows())} {
		must.StrNotContains(t, fmt.Sprintf("%v %+v %#v", value, value, value), "hunter2")
	}
}

func TestTheLongestKeysAreWithinTheirLimit(t *testing.T) {
	long := strings.Repeat("x", 512)
	s := fixture.NewStore(t, fixture.Node(volume.NodeID(long), "a"))
	s.Report(volume.NodeID(long), "data", false)
	replica := claims.Replica{Job: long, Group: long, Index: 1 << 20}
	s.Do(statestore.Pin{Pin: claims.Pin{Replica: replica, Request: long, Volume: volume.Ref{Node: volume.NodeID(long), Name: "data"}}})
	for row := range s.View().Rows() {
		must.Between(t, 1, len(row.Key()), 4096)
		must.StrNotContains(t, row.Key(), "\x00")
	}
}

func TestTheZeroRowHasNoKeyAndNoEncoding(t *testing.T) {
	must.EqOp(t, "", statestore.Row{}.Key())
	must.ErrorIs(t, errorOf(statestore.Row{}.MarshalBinary()), volume.Invalid)
}

func TestAnEmptyStoreHasNoRowsEvenIfItWasRestored(t *testing.T) {
	empty, restored := fixture.NewStore(t), withDisk(t)
	must.NoError(t, restored.Restore(bytes.NewReader(empty.Snapshot())))
	must.SliceEmpty(t, slices.Collect(empty.View().Rows()))
	must.SliceEmpty(t, slices.Collect(restored.View().Rows()))
}
