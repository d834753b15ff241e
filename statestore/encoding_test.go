package statestore_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func TestDamagedDataIsRefusedAndLosesNothing(t *testing.T) {
	s := withDisk(t)
	before := s.View()
	for name, decode := range map[string]func([]byte) error{
		"snapshot": func(data []byte) error { return s.Restore(bytes.NewReader(data)) },
		"commands": func(data []byte) error { _, err := statestore.DecodeCommands(data); return err },
		"step-a":   func(data []byte) error { _, err := statestore.DecodeStep(data); return err },
	} {
		whole := golden(t, name, nil)
		for i := range whole {
			must.ErrorContains(t, decode(whole[:i]), "truncated")
			damaged := slices.Clone(whole)
			damaged[i] ^= 0x10
			must.ErrorIs(t, decode(damaged), volume.Invalid)
		}
		must.ErrorContains(t, decode(slices.Concat(whole[:4], []byte{2}, whole[5:])), "format version 2, newer than")
	}
	must.EqOp(t, before, s.View())
}

func TestALargeSnapshotSitsInsideTheHostsStream(t *testing.T) {
	s := fixture.NewStore(t)
	var batch []statestore.Command
	for i := range 3000 {
		batch = append(batch, statestore.RegisterVolume{Spec: fixture.CSI(fmt.Sprint("volume-", i), volume.SingleNodeWriter)})
	}
	s.Do(batch...)
	restored, stream := fixture.NewStore(t), bytes.NewBuffer(append(s.Snapshot(), "the host's own"...))
	must.NoError(t, restored.Restore(iotest.HalfReader(stream)))
	must.EqOp(t, "the host's own", stream.String())
	must.Eq(t, s.Snapshot(), restored.Snapshot())
}

func TestErrorsOfTheStreamAreKept(t *testing.T) {
	s, broken := withDisk(t), errors.New("broken")
	must.ErrorIs(t, s.Restore(iotest.ErrReader(broken)), broken)
	reader, writer := io.Pipe()
	must.NoError(t, reader.CloseWithError(broken))
	must.ErrorIs(t, s.View().Save(writer), broken)
}

// The fuzzers make up contents, and these give them a good header and checksums.

func summed(data []byte) []byte { return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)) }

func sealed(magic string, contents []byte) []byte {
	return summed(append([]byte(magic+"\x01"), contents...))
}

func sealedSnapshot(contents []byte) []byte {
	frame := append(binary.BigEndian.AppendUint32([]byte("BRTs\x01"), uint32(len(contents))), contents...)
	end := summed(append(slices.Clone(frame), 0, 0, 0, 0))
	return append(summed(frame), end[len(frame):]...)
}

func contentsOf(data []byte) []byte { return data[5 : len(data)-4] }

func contentsOfSnapshot(data []byte) []byte { return data[9 : len(data)-12] }

func FuzzDecodeCommands(f *testing.F) {
	base := withEveryRow(f).Snapshot()
	for _, command := range append(everyCommand(), write("e", "n1"), statestore.FenceNode{Node: "n1"}, sized(fixture.Host("data", "n1", 0), 20, 0)) {
		encoded, _ := statestore.EncodeCommands(command)
		f.Add(contentsOf(encoded))
	}
	f.Fuzz(func(t *testing.T, contents []byte) {
		commands, err := statestore.DecodeCommands(sealed("BRTc", contents))
		if err != nil {
			must.ErrorIs(t, err, volume.Invalid)
			return
		}
		s := fixture.NewStore(t)
		must.NoError(t, s.Restore(bytes.NewReader(base)))
		if _, err := s.Apply(commands...); err == nil {
			s.Do()
			must.NoError(t, s.Restore(bytes.NewReader(s.Snapshot())))
		}
	})
}

func FuzzDecodeStep(f *testing.F) {
	f.Add(contentsOf(golden(f, "step-a", nil)))
	f.Fuzz(func(t *testing.T, contents []byte) {
		step, err := statestore.DecodeStep(sealed("BRTt", contents))
		if err != nil {
			must.ErrorIs(t, err, volume.Invalid)
			return
		}
		again, err := statestore.DecodeStep(statestore.EncodeStep(step))
		must.NoError(t, err)
		must.Eq(t, statestore.EncodeStep(step), statestore.EncodeStep(again))
	})
}

// windDown checks that a restore refuses a snapshot, or else gives a store on which every claim can be ended.
func windDown(t *testing.T, contents []byte) error {
	store := statestore.NewOn(statestore.Tree())
	if err := store.Restore(bytes.NewReader(sealedSnapshot(contents))); err != nil {
		must.ErrorIs(t, err, volume.Invalid)
		return err
	}
	describe(t, store.View())
	for alloc := range store.View().Allocs() {
		store.View().WaitsFor(alloc.ID)
		successor := alloc
		successor.ID = "successor"
		_ = feasibility.NewPlan(store.View()).Match(successor).Explain()
		_, _ = store.Apply(statestore.Release{Alloc: alloc.ID})
	}
	for range 8 {
		for step := range store.View().Steps() {
			_, _ = store.Apply(statestore.CompleteStep{Token: step.Token, Outcome: claims.Outcome{ExternalID: step.Token.Volume.String()}})
		}
	}
	must.SliceEmpty(t, slices.Collect(store.View().Allocs()))
	return nil
}

func FuzzRestore(f *testing.F) {
	f.Add(contentsOfSnapshot(golden(f, "snapshot", nil)))
	f.Fuzz(func(t *testing.T, contents []byte) { _ = windDown(t, contents) })
}

func TestASnapshotWithGoodChecksumsAndImpossibleRowsIsRefused(t *testing.T) {
	whole := contentsOfSnapshot(golden(t, "snapshot", nil))
	must.NoError(t, windDown(t, whole))
	var causes strings.Builder
	for i := range whole {
		for _, change := range []byte{1, 64, 255} {
			damaged := slices.Clone(whole)
			damaged[i] += change
			fmt.Fprintln(&causes, windDown(t, damaged))
		}
	}
	for _, cause := range []string{
		"malformed", "out of place", "its seat is bad", "its step is impossible", "its volume is missing", "matches no request or no volume",
		"its serial is bad", "conflicts with another", "no mounted claim holds it", "does not follow from",
	} {
		must.True(t, strings.Contains(causes.String(), cause), must.Sprint(cause))
	}
}
