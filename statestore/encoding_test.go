package statestore_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// The headers of format 2.
const (
	commandsHeader = "BRTc\x02"
	stepHeader     = "BRTt\x02"
	snapshotHeader = "BRTs\x02"
	rowHeader      = "BRTr\x02"
	entryHeader    = "BRTe\x02"
)

func summed(data []byte) []byte { return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)) }

// sealed gives made-up contents a header and a good checksum.
func sealed(header string, contents []byte) []byte {
	return summed(append([]byte(header), contents...))
}

func sealedSnapshot(header string, contents []byte) []byte {
	frame := append(binary.BigEndian.AppendUint32([]byte(header), uint32(len(contents))), contents...)
	end := summed(append(slices.Clone(frame), 0, 0, 0, 0))
	return append(summed(frame), end[len(frame):]...)
}

func contentsOf(data []byte) []byte { return slices.Clone(data[5 : len(data)-4]) }

func contentsOfSnapshot(data []byte) []byte { return slices.Clone(data[9 : len(data)-12]) }

// The tags of some commands.
const (
	fenceTag  = 3
	createTag = 5
	deleteTag = 10
	stopTag   = 15
)

// oneCommand is a batch of one command, with its record's fields as given.
func oneCommand(tag byte, fields ...byte) []byte {
	return sealed(commandsHeader, append([]byte{1, tag, byte(len(fields))}, fields...))
}

// withUnknownField returns a record with one more field, far past any that this release knows.
func withUnknownField(record []byte) []byte {
	_, lengthSize := binary.Uvarint(record)
	fields := slices.Concat(record[lengthSize:], make([]byte, 100), []byte{1})
	return append(binary.AppendUvarint(nil, uint64(len(fields))), fields...)
}

func refusedByName(t *testing.T, err error, name string) {
	t.Helper()
	must.ErrorIs(t, err, volume.Invalid)
	must.ErrorContains(t, err, name)
	must.ErrorContains(t, err, "this release does not know")
}

func TestZeroFieldsAtTheEndAreLeftOutAndReadAsZero(t *testing.T) {
	for _, c := range []struct {
		command statestore.Command
		encoded []byte
	}{
		{statestore.FenceNode{Node: "n", Epoch: 7}, oneCommand(fenceTag, 1, 'n', 7)},
		{statestore.FenceNode{Epoch: 7}, oneCommand(fenceTag, 0, 7)},
		{statestore.FenceNode{Node: "n"}, oneCommand(fenceTag, 1, 'n')},
		{statestore.FenceNode{}, oneCommand(fenceTag)},
		{statestore.CreateVolume{Spec: volume.Spec{Kind: volume.CSI}}, oneCommand(createTag, 1, byte(volume.CSI))},
		{statestore.CreateVolume{}, oneCommand(createTag)},
	} {
		must.Eq(t, c.encoded, encodeCommands(t, c.command))
		identical(t, []statestore.Command{c.command}, decodeCommands(t, c.encoded))
	}
	identical(t, claims.Step{}, decodeStep(t, sealed(stepHeader, []byte{0})))
}

func TestAFieldThatIsCutShortIsMalformed(t *testing.T) {
	for _, data := range [][]byte{
		oneCommand(stopTag, 2, 'a'),
		oneCommand(fenceTag, 0, 0x80),
		sealed(commandsHeader, []byte{1, stopTag, 3, 1, 'a'}),
		sealed(commandsHeader, []byte{2, stopTag, 2, 1, 'a'}),
		sealed(commandsHeader, []byte{1, stopTag}),
		sealed(commandsHeader, nil),
	} {
		must.ErrorContains(t, errorOf(statestore.DecodeCommands(data)), "malformed")
	}
}

func TestWhatANewerReleaseAddsToACommandOrStepIsRefusedByName(t *testing.T) {
	for name, data := range map[string][]byte{
		"a command, with the tag 120": oneCommand(120),
		"a field of Stop":             oneCommand(stopTag, 1, 'a', 0, 0, 0, 0, 0, 0, 1),
		"a field of a spec":           oneCommand(createTag, withUnknownField([]byte{0})...),
		"a flag of DeleteVolume":      oneCommand(deleteTag, 0, 0, 1<<6),
	} {
		refusedByName(t, errorOf(statestore.DecodeCommands(data)), name)
	}
	step := withUnknownField(contentsOf(golden(t, "v2/literal-detach")))
	refusedByName(t, errorOf(statestore.DecodeStep(sealed(stepHeader, step))), "a field of a step")
}

func TestWhatANewerReleaseAddsToTheRowsIsRefusedByName(t *testing.T) {
	s := withDisk(t)
	before := s.View()
	refusedAloneAndInASnapshot := func(row []byte, name string) {
		t.Helper()
		refusedByName(t, errorOf(statestore.DecodeRow(sealed(rowHeader, row))), name)
		snapshot := append(contentsOfSnapshot(golden(t, "v2/snapshot")), row...)
		refusedByName(t, s.Restore(bytes.NewReader(sealedSnapshot(snapshotHeader, snapshot))), name)
	}
	refusedAloneAndInASnapshot([]byte{1, 'Z', 0}, `a kind of row, with the prefix "Z"`)
	for _, stored := range goldenLines(t, "v2/rows") {
		const prefixSize = 2
		row := contentsOf(stored)
		refusedAloneAndInASnapshot(slices.Concat(row[:prefixSize], withUnknownField(row[prefixSize:])), "a field of")
	}
	must.EqOp(t, before, s.View())

	entry := withUnknownField(contentsOf(goldenLines(t, "v2/entries")[0]))
	refusedByName(t, errorOf(statestore.DecodeEntry(sealed(entryHeader, entry))), "a field of")
}

func TestDamagedDataIsRefusedAndLosesNothing(t *testing.T) {
	s := withDisk(t)
	before := s.View()
	restore := func(data []byte) error { return s.Restore(bytes.NewReader(data)) }
	commands := func(data []byte) error { return errorOf(statestore.DecodeCommands(data)) }
	step := func(data []byte) error { return errorOf(statestore.DecodeStep(data)) }
	for _, sample := range []struct {
		whole  []byte
		decode func([]byte) error
	}{
		{golden(t, "v1/snapshot"), restore},
		{golden(t, "v2/snapshot"), restore},
		{golden(t, "v1/literal-commands"), commands},
		{golden(t, "v2/literal-commands"), commands},
		{golden(t, "v1/literal-publish"), step},
		{golden(t, "v2/literal-publish"), step},
		{goldenLines(t, "v2/rows")[1], func(data []byte) error { return errorOf(statestore.DecodeRow(data)) }},
		{goldenLines(t, "v2/entries")[0], func(data []byte) error { return errorOf(statestore.DecodeEntry(data)) }},
	} {
		for i := range sample.whole {
			must.ErrorContains(t, sample.decode(sample.whole[:i]), "truncated")
			damaged := slices.Clone(sample.whole)
			damaged[i] ^= 0x10
			must.ErrorIs(t, sample.decode(damaged), volume.Invalid)
		}
		newer := slices.Concat(sample.whole[:4], []byte{3}, sample.whole[5:])
		must.ErrorContains(t, sample.decode(newer), "format version 3, newer than")
		must.ErrorContains(t, sample.decode(sealed("BRTx\x02", nil)), "something else")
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
