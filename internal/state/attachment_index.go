package state

import (
	"iter"

	"github.com/berth/berth/volume"
)

// PutAttachment adds or replaces an attachment.
func (d *Draft) PutAttachment(row *AttachmentRow) { d.setAttachment(row.Volume, row.Node, row) }

// RemoveAttachment removes the attachment of the row's volume on its node.
func (d *Draft) RemoveAttachment(row *AttachmentRow) { d.setAttachment(row.Volume, row.Node, nil) }

func (d *Draft) setAttachment(key volume.Key, node volume.NodeID, row *AttachmentRow) {
	entry := *d.VolumeEntry(key)
	on := entry.OnNodes.Get(node)
	old := on.Attachment
	d.record(rowOrNil(old), rowOrNil(row))
	on.Attachment = row
	entry.putOnNode(node, on)
	entry.countAttachment(old, -1)
	entry.countAttachment(row, 1)
	if change := OneIf(orZero(row).Attaches) - OneIf(orZero(old).Attaches); change != 0 {
		p := *d.Plugin(entry.Row.Spec.Plugin)
		p.Attachments += change
		d.putPlugin(entry.Row.Spec.Plugin, p)
	}
	d.putEntry(volume.Ref{Key: key}, &entry)
	d.indexStep(old, row)
}

// countAttachment counts an attachment, which may be nil, in or out.
func (e *VolumeEntry) countAttachment(a *AttachmentRow, sign int32) {
	if a == nil {
		return
	}
	e.SoleWriters += sign * OneIf(a.SoleWriter)
	if a.Attaches && a.ExternalNodeID != "" {
		e.machines = e.machines.SetOrDelete(machinePrefix(a.ExternalNodeID)+string(a.Node), a, sign > 0)
	}
}

// machinePrefix ends in a NUL, which is the one byte that an external ID cannot hold.
func machinePrefix(externalNodeID string) string { return externalNodeID + "\x00" }

// AttachmentsOnMachine yields the volume's attachments that attach, and whose nodes the plugin knows by one ID.
func (e *VolumeEntry) AttachmentsOnMachine(externalNodeID string) iter.Seq[*AttachmentRow] {
	// It seeks by the bare ID, since to make the prefix would allocate.
	return func(yield func(*AttachmentRow) bool) {
		for key, found := e.machines.Seek(externalNodeID, true); found; key, found = e.machines.Seek(key, true) {
			if a := e.machines.Get(key); a.ExternalNodeID != externalNodeID || !yield(a) {
				return
			}
		}
	}
}
