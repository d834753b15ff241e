package csiplugin

import (
	"context"
	"iter"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// holdings is one kind of thing that both a store and a plugin keep track of: volumes, or snapshots.
type holdings interface {
	// stemLetter begins the names of such things.
	stemLetter() string
	// mayList reports whether a controller is worth asking for a listing.
	mayList(fingerprint.CSIController) bool
	list(context.Context, Controller) ([]Listed, error)
	// records returns the store's, of every CSI plugin, by key.
	records(view *statestore.View, cluster string) []record
	attachments(*statestore.View) map[volume.Key][]statestore.AttachmentInfo
}

// record is what a comparison needs of a volume or a snapshot in the store.
type record struct {
	key         volume.Key
	incarnation uint64
	plugin      volume.PluginID
	externalID  string
	stem        string
	deleting    bool
	topology    volume.Topology
	home        volume.Home
	// confirm asks a controller for it by its ID. It returns nil if it exists, and [volume.NotFound] if not.
	confirm func(context.Context, Controller) error
}

// controllers yields the nodes whose controllers could have it.
func (r record) controllers(view *statestore.View) iter.Seq[volume.NodeID] {
	return view.ControllersOfVolume(volume.Volume{
		Spec:   volume.Spec{Kind: volume.CSI, Plugin: r.plugin},
		Status: volume.Status{Topology: r.topology, Home: r.home},
	})
}

type volumeHoldings struct{}

func (volumeHoldings) stemLetter() string { return volumeLetter }

// mayList is true even of a controller that cannot, so that the result says which disks it does not cover.
func (volumeHoldings) mayList(fingerprint.CSIController) bool { return true }

func (volumeHoldings) list(ctx context.Context, controller Controller) ([]Listed, error) {
	return controller.ListVolumes(ctx)
}

func (volumeHoldings) records(view *statestore.View, cluster string) (all []record) {
	for info := range view.Volumes(statestore.Filter{AllNamespaces: true, Kind: volume.CSI}) {
		v := info.Volume
		all = append(all, record{
			key:         v.Spec.Key(),
			incarnation: v.Status.Incarnation,
			plugin:      v.Spec.Plugin,
			externalID:  v.Status.ExternalID,
			stem:        stemOfVolume(v, cluster),
			deleting:    v.Status.State == volume.Deleting,
			topology:    v.Status.Topology,
			home:        v.Status.Home,
			confirm: func(ctx context.Context, controller Controller) error {
				return controller.ValidateVolume(ctx, asRegistered(v))
			},
		})
	}
	return all
}

// asRegistered returns a spec with just enough to ask a plugin about a volume's disk.
func asRegistered(v volume.Volume) volume.Spec {
	return volume.Spec{
		Kind:         volume.CSI,
		Namespace:    v.Spec.Namespace,
		ID:           v.Spec.ID,
		Plugin:       v.Spec.Plugin,
		Capabilities: v.Spec.Capabilities,
		Secrets:      v.Spec.Secrets,
		ExternalID:   v.Status.ExternalID,
		Context:      v.Status.Context,
	}
}

func (volumeHoldings) attachments(view *statestore.View) map[volume.Key][]statestore.AttachmentInfo {
	all := map[volume.Key][]statestore.AttachmentInfo{}
	for row := range view.Rows() {
		if attachment, ok := row.Attachment(); ok {
			all[attachment.Volume] = append(all[attachment.Volume], attachment)
		}
	}
	return all
}

type snapshotHoldings struct{}

func (snapshotHoldings) stemLetter() string { return snapshotLetter }

func (snapshotHoldings) mayList(report fingerprint.CSIController) bool { return report.ListsSnapshots }

func (snapshotHoldings) list(ctx context.Context, controller Controller) ([]Listed, error) {
	lister, lists := controller.(SnapshotController)
	if !lists {
		return nil, errNotAsked
	}
	return lister.ListSnapshots(ctx)
}

func (snapshotHoldings) records(view *statestore.View, cluster string) (all []record) {
	for s := range view.Snapshots(statestore.SnapshotFilter{AllNamespaces: true}) {
		spec := volume.SnapshotSpec{
			Namespace: s.Spec.Namespace, ID: s.Spec.ID, Plugin: s.Spec.Plugin, Secrets: s.Spec.Secrets, ExternalID: s.Status.ExternalID,
		}
		all = append(all, record{
			key:         s.Spec.Key(),
			incarnation: s.Status.Incarnation,
			plugin:      s.Spec.Plugin,
			externalID:  s.Status.ExternalID,
			stem:        stemOfSnapshot(s, cluster),
			deleting:    s.Status.State == volume.SnapshotDeleting,
			topology:    s.Status.Topology,
			home:        s.Status.Home,
			confirm: func(ctx context.Context, controller Controller) error {
				_, err := controller.(SnapshotController).FindSnapshot(ctx, spec) // only one that has listed is asked
				return err
			},
		})
	}
	return all
}

func (snapshotHoldings) attachments(*statestore.View) map[volume.Key][]statestore.AttachmentInfo {
	return nil
}
