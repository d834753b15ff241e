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

// Listed is a volume or a snapshot as its plugin knows it, whether or not the store does. It survives JSON.
type Listed struct {
	ExternalID string
	// Bytes is 0 if the plugin does not know the size.
	Bytes    int64           `json:",omitzero"`
	Topology volume.Topology `json:",omitzero"`

	// For volumes only. AttachedTo has the plugin's IDs of the nodes that the volume is attached to. It is
	// nil, rather than empty, if the plugin does not report attachments.
	Context    map[string]string `json:",omitzero"`
	AttachedTo []string          `json:",omitzero"`

	// For snapshots only. Usable says that it can be restored.
	SourceExternalID string `json:",omitzero"`
	Usable           bool   `json:",omitzero"`
}

// ListVolumes returns a controller's volumes, each once, by external ID. If any is created or deleted
// meanwhile, others may be missed: absence from the list does not show that a volume is gone.
func (c *Client) ListVolumes(ctx context.Context) ([]Listed, error) {
	offers, err := c.offersInTime(ctx)
	if err != nil {
		return nil, err
	}
	if !offers.Lists {
		return nil, c.unsupported("list volumes")
	}
	return c.list(ctx, func(ctx context.Context, token string) (page []Listed, next string, err error) {
		reply, err := c.controller.ListVolumes(ctx, &csi.ListVolumesRequest{MaxEntries: pageSize, StartingToken: token})
		for _, entry := range reply.GetEntries() {
			page = append(page, fromEntry(entry, offers.listsNodes))
		}
		return page, reply.GetNextToken(), err
	})
}

// ListSnapshots is [Client.ListVolumes] for the snapshots that have been cut. It sends no secrets.
func (c *Client) ListSnapshots(ctx context.Context) ([]Listed, error) {
	offers, err := c.offersInTime(ctx)
	if err != nil {
		return nil, err
	}
	if !offers.ListsSnapshots {
		return nil, c.unsupported("list snapshots")
	}
	return c.listSnapshots(ctx, "", volume.Secrets{})
}

// listSnapshots asks for one snapshot, or for all if the ID is empty.
func (c *Client) listSnapshots(ctx context.Context, externalID string, secrets volume.Secrets) ([]Listed, error) {
	return c.list(ctx, func(ctx context.Context, token string) (page []Listed, next string, err error) {
		request := &csi.ListSnapshotsRequest{MaxEntries: pageSize, StartingToken: token, SnapshotId: externalID, Secrets: secrets.Reveal()}
		reply, err := c.controller.ListSnapshots(ctx, request)
		for _, entry := range reply.GetEntries() {
			page = append(page, fromSnapshot(entry.GetSnapshot()))
		}
		return page, reply.GetNextToken(), err
	})
}

func (c *Client) offersInTime(ctx context.Context) (controllerOffers, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	return c.controllerOffers(ctx)
}

// pageReader reads one page of a listing. The first has no token, and the last gives none for the next.
type pageReader func(ctx context.Context, token string) (page []Listed, next string, err error)

// list starts again if the plugin has forgotten a token.
func (c *Client) list(ctx context.Context, read pageReader) ([]Listed, error) {
	for attempt := 1; ; attempt++ {
		listed, err := c.listFromStart(ctx, read)
		if status.Code(err) != codes.Aborted || attempt == listAttempts {
			return listed, err
		}
	}
}

func (c *Client) listFromStart(ctx context.Context, read pageReader) ([]Listed, error) {
	found := map[string]Listed{}
	token := ""
	for pages := 1; ; pages++ {
		limited, cancel := context.WithTimeout(ctx, c.config.Timeout)
		page, next, err := read(limited, token)
		cancel()
		if err != nil {
			return nil, err
		}
		for _, listed := range page {
			if listed.ExternalID == "" {
				return nil, badReply(ctx, errors.New("it lists an entry with no ID"))
			}
			found[listed.ExternalID] = listed
		}
		switch {
		case next == "":
			return slices.SortedFunc(maps.Values(found), func(a, b Listed) int { return cmp.Compare(a.ExternalID, b.ExternalID) }), nil
		case pages == maxPages || len(found) >= maxListed:
			return nil, badReply(ctx, fmt.Errorf("the listing has not ended after %d pages and %d entries", pages, len(found)))
		}
		token = next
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

func fromSnapshot(snapshot *csi.Snapshot) Listed {
	return Listed{
		ExternalID:       snapshot.GetSnapshotId(),
		Bytes:            snapshot.GetSizeBytes(),
		Topology:         fromPlaces(snapshot.GetAccessibleTopology()),
		SourceExternalID: snapshot.GetSourceVolumeId(),
		Usable:           snapshot.GetReadyToUse(),
	}
}
