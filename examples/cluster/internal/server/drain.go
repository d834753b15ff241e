package server

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"
	"sync"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/volume"
)

// drains holds the nodes that an operator has drained. The store has one status for each node, so
// it alone would forget the drain of a node that went down and came back. The zero value is empty.
type drains struct {
	mu    sync.Mutex
	nodes set.Set[volume.NodeID]
}

// drainChange is the body of a drainEntry, as JSON.
type drainChange struct {
	Node    volume.NodeID
	Drained bool
}

func (d *drains) apply(body []byte) error {
	var change drainChange
	err := json.Unmarshal(body, &change)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if change.Drained {
		d.nodes.Insert(change.Node)
	} else {
		d.nodes.Remove(change.Node)
	}
	return nil
}

func (d *drains) contains(id volume.NodeID) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.nodes.Contains(id)
}

func (d *drains) sorted() []volume.NodeID {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(d.nodes.Items())
}

func (d *drains) replace(ids []volume.NodeID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nodes = *set.From(ids)
}

// saveDrains writes a list as JSON, after its length.
func saveDrains(w io.Writer, ids []volume.NodeID) error {
	data, err := json.Marshal(ids)
	if err != nil {
		return err
	}
	length := binary.BigEndian.AppendUint32(nil, uint32(len(data)))
	_, err = w.Write(append(length, data...))
	return err
}

// loadDrains reads what saveDrains wrote, and no further.
func loadDrains(r io.Reader) ([]volume.NodeID, error) {
	var length uint32
	err := binary.Read(r, binary.BigEndian, &length)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(length)))
	if err != nil {
		return nil, err
	}
	var ids []volume.NodeID
	err = json.Unmarshal(data, &ids)
	return ids, err
}
