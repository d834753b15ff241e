package hostplugin

import (
	"context"
	"fmt"

	"github.com/berth/berth/volume"
)

// Usage measures one of the node's volumes, static or dynamic, within Config.OperationTimeout. A volume
// that has a file system to itself is measured at once. Any other has its files counted one by one.
//
// It is [volume.NotFound] for a volume that the node does not have, and [volume.VolumeNotReady] for one
// whose data is not at its path. It is [volume.Unsupported] for a device, and on systems other than Linux and macOS.
func (n *Node) Usage(ctx context.Context, ref volume.Ref) (usage volume.Usage, err error) {
	err = n.whileOpen(func() error {
		ctx, cancel := context.WithTimeout(ctx, n.config.OperationTimeout)
		defer cancel()
		path, err := n.pathToMeasure(ctx, ref)
		if err != nil {
			return err
		}
		usage, err = n.measureInTime(ctx, path)
		if err != nil {
			return fmt.Errorf("measuring %q: %w", path, err)
		}
		return nil
	})
	return usage, err
}

// pathToMeasure returns a volume's path, if its data is there now. A bare mount point would give
// another file system's figures.
func (n *Node) pathToMeasure(ctx context.Context, ref volume.Ref) (string, error) {
	refuse := func(reason volume.Reason, detail string) error {
		return &volume.Refusal{Reason: reason, Volume: ref, Node: n.config.NodeID, Detail: detail}
	}
	e, known := n.entryOf(ref)
	switch {
	case !known:
		return "", refuse(volume.NotFound, "the node has no such volume")
	case e.problem != nil:
		return "", refuse(volume.VolumeNotReady, problemText(e.problem))
	case e.unfinished():
		return "", refuse(volume.VolumeNotReady, "it has no path")
	}
	found, err := n.look(ctx, e.Path)
	if err != nil {
		return "", err
	}
	problem := found.missing
	if problem == nil {
		problem = e.Mark.vouch(e.Path, found, trustMark)
	}
	if problem != nil {
		return "", refuse(volume.VolumeNotReady, problemText(problem))
	}
	if !found.info.IsDir() && !found.info.Mode().IsRegular() {
		return "", refuse(volume.Unsupported, "its path is neither a directory nor a plain file")
	}
	return e.Path, nil
}

// entryOf returns a volume's entry. That of a static volume has only a path.
func (n *Node) entryOf(ref volume.Ref) (entry, bool) {
	if ref.Static() {
		static, known := n.config.Static[ref.Name]
		return entry{record: record{Path: static.Path}}, known && ref.Node == n.config.NodeID
	}
	key := ref.Key.Normalized()
	e, _ := n.entry(slotOf(key.ID))
	return e, e.ID == key.ID && e.Namespace == key.Namespace && e.Phase != deleted
}

// measureInTime returns when the context ends, even if the file system hangs. Measurements of one path
// take turns, so a dead mount costs one thread.
func (n *Node) measureInTime(ctx context.Context, path string) (volume.Usage, error) {
	var usage volume.Usage
	done := make(chan error, 1)
	go func() {
		done <- n.inTurn(ctx, measurementsOf(path), "", func() (err error) {
			usage, err = measure(ctx, path)
			return err
		})
	}()
	select {
	case err := <-done:
		return usage, err
	case <-ctx.Done():
		return volume.Usage{}, ctx.Err()
	}
}

// measurementsOf returns a slot that no ID has.
func measurementsOf(path string) slot { return slot("/measure/" + path) }
