package fingerprint

import (
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// StoragePool is the storage from which a CSI plugin makes volumes in one place, with one set of
// parameters. It has nothing to do with a node's pool.
type StoragePool struct {
	// Place and Parameters identify the pool. An empty place is everywhere.
	Place      volume.Segments   `json:",omitzero"`
	Parameters map[string]string `json:",omitzero"`

	FreeBytes int64
	// LargestVolume is the most bytes that one volume can ask for, or 0 for any number.
	LargestVolume int64 `json:",omitzero"`
}

// Clone returns a deep copy.
func (p StoragePool) Clone() StoragePool {
	p.Place = check.CloneMap(p.Place)
	p.Parameters = check.CloneMap(p.Parameters)
	return p
}

// Validate reports every bad field.
func (p StoragePool) Validate() error {
	var bad volume.FieldErrors
	bad.Nest("Place", p.Place.Validate())
	bad.Add("Parameters", check.Map(p.Parameters))
	bad.Add("FreeBytes", check.Natural(p.FreeBytes))
	bad.Add("LargestVolume", check.Natural(p.LargestVolume))
	return bad.Err()
}
