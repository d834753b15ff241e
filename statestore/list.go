package statestore

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Filter selects volumes. The zero value selects all those in the default namespace.
type Filter struct {
	Namespace     string
	AllNamespaces bool
	Kind          volume.Kind
	// Node selects the host volumes on a node, and the CSI volumes that have a claim there.
	Node volume.NodeID
	// Pool selects the host volumes whose node is in that pool.
	Pool   string
	Plugin volume.PluginID
	State  volume.State
	// Prefix selects by the start of the ID.
	Prefix string
	Label  volume.Label
	// OwnerJob selects the volumes that a job's replicas own.
	OwnerJob string
	// UnusedSince selects the volumes that are known to have had no claim since before that time.
	UnusedSince time.Time
}

// Page is part of a listing, ordered by namespace and then ID.
type Page struct {
	Volumes []VolumeInfo
	// Next is where the next page begins, and zero after the last.
	Next volume.Key `json:",omitzero"`
}

// DefaultPageSize is the size of a page whose limit is not positive.
const DefaultPageSize = 100

// List returns up to limit volumes. Pass a zero key for the first page, and then each page's Next.
// Even across views, a volume that matches throughout appears exactly once.
func (v *View) List(filter Filter, after volume.Key, limit int) Page {
	if limit <= 0 {
		limit = DefaultPageSize
	}
	var page Page
	keys := slices.Collect(v.state().List(state.Filter(filter), false, after, min(limit, math.MaxInt-1)+1))
	if len(keys) > limit {
		keys, page.Next = keys[:limit], keys[limit-1]
	}
	page.Volumes = make([]VolumeInfo, len(keys))
	for i, key := range keys {
		page.Volumes[i], _ = v.Volume(key)
	}
	return page
}

// Volumes yields every volume that the filter selects, by namespace and then ID.
func (v *View) Volumes(filter Filter) iter.Seq[VolumeInfo] {
	return convert(v.state().List(state.Filter(filter), false, volume.Key{}, math.MaxInt), func(key volume.Key) VolumeInfo {
		info, _ := v.Volume(key)
		return info
	})
}

// Search finds the one volume that a person means by filter.Prefix. An exact ID wins over longer
// ones. It returns [volume.NotFound] for no match, and an [*AmbiguousError] for several.
func (v *View) Search(filter Filter) (VolumeInfo, error) {
	if filter.Prefix == "" {
		return VolumeInfo{}, volume.FieldErrors{{Path: "Prefix", Problem: "is required"}}.Err()
	}
	keys := slices.Collect(v.state().List(state.Filter(filter), true, volume.Key{}, DefaultPageSize))
	if len(keys) == 0 {
		keys = slices.Collect(v.state().List(state.Filter(filter), false, volume.Key{}, DefaultPageSize))
	}
	switch len(keys) {
	case 0:
		return VolumeInfo{}, &volume.Refusal{Reason: volume.NotFound, Detail: fmt.Sprintf("no volume's ID begins with %.64q", filter.Prefix)}
	case 1:
		info, _ := v.Volume(keys[0])
		return info, nil
	}
	return VolumeInfo{}, &AmbiguousError{filter.Prefix, keys}
}

// AmbiguousError says that a prefix matches several volumes.
type AmbiguousError struct {
	Prefix  string
	Matches []volume.Key // the first DefaultPageSize
}

// Error implements error.
func (e *AmbiguousError) Error() string {
	return fmt.Sprintf("%q matches several volumes: %v", e.Prefix, e.Matches)
}
