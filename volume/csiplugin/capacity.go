package csiplugin

import (
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// Pool names one of a plugin's storage pools. It survives JSON.
type Pool struct {
	// Place is empty for everywhere.
	Place      volume.Segments   `json:",omitzero"`
	Parameters map[string]string `json:",omitzero"`
}

// Capacity asks a controller how much room a pool has. It is [volume.Unsupported] if the plugin cannot say.
// [ReportPools] does that for all of a plugin's pools, and tells the store.
func (c *Client) Capacity(ctx context.Context, pool Pool) (none fingerprint.StoragePool, err error) {
	report := fingerprint.StoragePool{Place: pool.Place, Parameters: pool.Parameters}.Clone()
	if err := report.Validate(); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, min(c.config.Timeout, briefTimeout))
	defer cancel()
	offers, err := c.controllerOffers(ctx)
	switch {
	case err != nil:
		return none, err
	case !offers.ReportsCapacity:
		return none, c.unsupported("report its capacity")
	case len(pool.Place) > 0 && !offers.plugin.topology:
		return none, c.unsupported("report the capacity of a place: it has no topology")
	}
	request := &csi.GetCapacityRequest{Parameters: pool.Parameters}
	if len(pool.Place) > 0 {
		request.AccessibleTopology = &csi.Topology{Segments: pool.Place}
	}
	reply, err := c.controller.GetCapacity(ctx, request)
	if err != nil {
		return none, err
	}
	report.FreeBytes = reply.GetAvailableCapacity()
	report.LargestVolume = reply.GetMaximumVolumeSize().GetValue()
	if err := report.Validate(); err != nil {
		return none, badReply(ctx, err)
	}
	if reply.GetMaximumVolumeSize() != nil && report.LargestVolume == 0 {
		report.FreeBytes = 0 // no volume fits, but to the store a largest volume of 0 is no limit
	}
	return report, nil
}
