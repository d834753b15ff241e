package state

import (
	"io"

	"github.com/berth/berth/internal/wire"
)

// Save writes every row in the order of their keys.
func (s *State) Save(out io.Writer) error {
	w := wire.Snapshot.NewWriter(out)
	write := func(row Row) error { return w.Record(func(c *wire.Coder) { CodeRow(c, &row) }) }
	if err := write(&s.counters); err != nil { // an empty store's are not in its backend
		return err
	}
	for _, row := range s.backend.Scan(NodeKind.prefix()) {
		if err := write(row); err != nil {
			return err
		}
	}
	return w.Close()
}

// Restore reads a snapshot, onto a backend of the same sort as the given state's.
func Restore(in io.Reader, like *State) (*State, error) {
	rows, err := readRows(in)
	if err != nil {
		return nil, err
	}
	s, err := fromRows(rows)
	if err != nil {
		return nil, wire.Snapshot.Refuse("is corrupt: " + err.Error())
	}
	s.backend, err = replaceAll(like.backend, rows)
	return s, err
}

func readRows(in io.Reader) ([]Change, error) {
	var rows []Change
	var format1Counters *CountersRow
	err := wire.Snapshot.ReadStream(in, func(c *wire.Coder) {
		var row Row
		if len(rows) == 0 && c.Version() == 1 { // they had no prefix
			format1Counters = new(CountersRow)
			format1Counters.code(c)
			row = format1Counters
		} else {
			CodeRow(c, &row)
		}
		if volumeRow, isVolume := row.(*VolumeRow); isVolume {
			volumeRow.shareTopology() // the decoder has shared its places
		}
		if row != nil {
			rows = append(rows, Change{row.Key(), row})
		}
	})
	switch {
	case err != nil:
		return nil, err
	case len(rows) == 0:
		return nil, wire.Snapshot.Refuse("is corrupt: it is empty")
	case format1Counters != nil:
		format1Counters.Rows = len(rows) - 1
	}
	return rows, nil
}
