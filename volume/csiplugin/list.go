package csiplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth/berth/volume"
)

const (
	pageSize     = 500
	listAttempts = 4
	maxPages     = 10_000
	maxListed    = 1_000_000
)

// Listed is a volume as its plugin knows it, whether or not the store does. It survives JSON.
type Listed struct {
	ExternalID string
	// Bytes is 0 if the plugin does not know the size.
	Bytes    int64             `json:",omitzero"`
	Context  map[string]string `json:",omitzero"`
	Topology volume.Topology   `json:",omitzero"`
	// AttachedTo has the plugin's IDs of the nodes that the volume is attached to. It is nil, rather
	// than empty, if the plugin does not report attachments.
	AttachedTo []string `json:",omitzero"`
}

// ListVolumes returns a controller's volumes, each once, by external ID. If any is created or deleted
// meanwhile, others may be missed: absence from the list does not show that a volume is gone.
func (c *Client) ListVolumes(ctx context.Context) ([]Listed, error) {
	asking, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	offers, err := c.controllerOffers(asking)
	if err != nil {
		return nil, err
	}
	if !offers.Lists {
		return nil, c.unsupported("list volumes")
	}
	for attempt := 1; ; attempt++ {
		listed, err := c.listFromStart(ctx, offers.listsNodes)
		if status.Code(err) != codes.Aborted || attempt == listAttempts {
			return listed, err
		}
	}
}

func (c *Client) listFromStart(ctx context.Context, withNodes bool) ([]Listed, error) {
	found := map[string]Listed{}
	token := ""
	for pages := 1; ; pages++ {
		page, err := c.listPage(ctx, token)
		if err != nil {
			return nil, err
		}
		for _, entry := range page.GetEntries() {
			listed := fromEntry(entry, withNodes)
			if listed.ExternalID == "" {
				return nil, badReply(ctx, errors.New("it lists a volume with no ID"))
			}
			found[listed.ExternalID] = listed
		}
		token = page.GetNextToken()
		switch {
		case token == "":
			return slices.SortedFunc(maps.Values(found), func(a, b Listed) int { return cmp.Compare(a.ExternalID, b.ExternalID) }), nil
		case pages == maxPages || len(found) >= maxListed:
			return nil, badReply(ctx, fmt.Errorf("the listing has not ended after %d pages and %d volumes", pages, len(found)))
		}
	}
}

func fromEntry(entry *csi.ListVolumesResponse_Entry, withNodes bool) Listed {
	v := entry.GetVolume()
	listed := Listed{
		ExternalID: v.GetVolumeId(),
		Bytes:      v.GetCapacityBytes(),
		Context:    v.GetVolumeContext(),
		Topology:   fromPlaces(v.GetAccessibleTopology()),
	}
	if withNodes {
		listed.AttachedTo = append([]string{}, entry.GetStatus().GetPublishedNodeIds()...)
	}
	return listed
}

func (c *Client) listPage(ctx context.Context, token string) (*csi.ListVolumesResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	return c.controller.ListVolumes(ctx, &csi.ListVolumesRequest{MaxEntries: pageSize, StartingToken: token})
}
