package state

import (
	"fmt"
	"io"

	"github.com/berth/berth/internal/wire"
)

// Save writes the counters, then every row in key order.
func (s *State) Save(out io.Writer) error {
	w := wire.Snapshot.NewWriter(out)
	if err := w.Record(s.codeCounters); err != nil {
		return err
	}
	for _, row := range s.rows.Scan("") {
		if err := w.Record(func(c *wire.Coder) { codeRow(c, row) }); err != nil {
			return err
		}
	}
	return w.Close()
}

// Restore reads a snapshot onto empty rows.
func Restore(in io.Reader, empty Rows) (*State, error) {
	var counters *State
	var changes []Change
	err := wire.Snapshot.ReadStream(in, func(c *wire.Coder) {
		if counters == nil {
			counters = new(State)
			counters.codeCounters(c)
		} else if row := codeRow(c, nil); row != nil {
			changes = append(changes, Change{row.key(), row})
		}
	})
	if err != nil {
		return nil, err
	}
	if counters == nil {
		return nil, wire.Snapshot.Refuse("is corrupt: it is empty")
	}
	s, err := load(counters, changes, true)
	if err != nil {
		return nil, wire.Snapshot.Refuse(fmt.Sprintf("is corrupt: %v", err))
	}
	s.rows, err = empty.With(changes)
	return s, err
}

// New returns the empty state on empty rows.
func New(empty Rows) *State { return &State{rows: empty} }

func (s *State) codeCounters(c *wire.Coder) {
	c.Uint64(&s.index)
	c.Uint64(&s.serial)
}

// codeRow writes a row after its table, or reads one and returns it.
func codeRow(c *wire.Coder, row Row) Row {
	var table string
	if row != nil {
		table = row.table()
	}
	if wire.String(c, &table); c.Reading() {
		switch table {
		case nodeTable:
			row = new(nodeRow)
		case volumeTable:
			row = new(volumeRow)
		case pinTable:
			row = new(pinRow)
		case allocTable:
			row = new(allocRow)
		case attachmentTable:
			row = new(attachmentRow)
		default:
			c.Fail()
			return nil
		}
	}
	row.code(c)
	return row
}

func (*nodeRow) table() string       { return nodeTable }
func (*volumeRow) table() string     { return volumeTable }
func (*pinRow) table() string        { return pinTable }
func (*allocRow) table() string      { return allocTable }
func (*attachmentRow) table() string { return attachmentTable }

func (r *nodeRow) code(c *wire.Coder) {
	wire.String(c, &r.id)
	wire.Optional(c, &r.print, wire.Node)
	wire.Int(c, &r.status)
	wire.Int(c, &r.seat)
	c.Flags(&r.fenced)
	c.Uint64(&r.epoch)
}

func (r *volumeRow) code(c *wire.Coder) {
	wire.Volume(c, &r.Volume)
	c.Flags(&r.provisioned, &r.wasReady)
	wire.Int(c, &r.nodeBytes)
	r.step.code(c)
}

func (r *pinRow) code(c *wire.Coder) { wire.Pin(c, &r.Pin) }

func (r *allocRow) code(c *wire.Coder) {
	wire.Alloc(c, &r.alloc)
	wire.String(c, &r.node)
	wire.List(c, &r.claims, func(c *wire.Coder, row **claimRow) {
		if c.Reading() {
			*row = new(claimRow)
			(*row).Alloc, (*row).Node = r.alloc.ID, r.node
		}
		wire.Claim(c, &(*row).Claim)
		(*row).step.code(c)
	})
}

func (r *attachmentRow) code(c *wire.Coder) {
	wire.Key(c, &r.volume)
	c.Strings((*string)(&r.node), &r.externalNodeID, &r.bootID, &r.stagingPath)
	wire.Capability(c, &r.capability)
	c.Flags(&r.readOnly, &r.attaches, &r.stages, &r.stageWasDue, &r.fenced)
	wire.Int(c, &r.at)
	wire.StringMap(c, &r.publishContext)
	wire.Int(c, &r.expandedTo)
	r.step.code(c)
}

func (o *owed) code(c *wire.Coder) {
	if wire.Int(c, &o.kind); o.kind != 0 {
		c.Uint64(&o.serial)
		wire.Failure(c, &o.failure)
	}
}
