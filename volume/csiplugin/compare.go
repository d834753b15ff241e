package csiplugin

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/berth/berth/volume"
)

// compare makes one comparison. It reads the store before and after it asks the plugin, and reports only
// what differs from both readings.
func (c Comparison) compare(ctx context.Context) (Differences, error) {
	before := c.readLedger()
	found, err := c.survey(ctx, before.view)
	if err != nil {
		return Differences{}, err
	}
	unlisted := map[volume.Key]error{}
	for _, v := range before.made {
		if _, listed := found.disks[v.Status.ExternalID]; !listed {
			unlisted[v.Spec.Key()] = found.ask(ctx, before.view, v)
		}
	}
	if err := ctx.Err(); err != nil {
		return Differences{}, err
	}
	after := c.readLedger()

	differences := Differences{Unreached: found.unreached}
	differences.addUnrecorded(found, newStemFinder(c.Cluster), before, after)
	for _, v := range before.made {
		if !after.stillHas(v) {
			continue
		}
		disk, listed := found.disks[v.Status.ExternalID]
		if listed {
			differences.addAttachments(v.Spec.Key(), disk, before, after)
		} else {
			differences.addUnlisted(v, unlisted[v.Spec.Key()])
		}
	}
	return differences, nil
}

func (d *Differences) addUnrecorded(found *survey, finder stemFinder, before, after *ledger) {
	for _, id := range slices.Sorted(maps.Keys(found.disks)) {
		disk := found.disks[id]
		stem := finder.find(disk.Listed)
		switch {
		case before.disks.Contains(id), after.disks.Contains(id):
		case before.beingMade.Contains(stem), after.beingMade.Contains(stem):
		case stem == "":
			d.Unattributed = append(d.Unattributed, disk)
		case before.stems.Contains(stem), after.stems.Contains(stem):
			// It may be a recorded volume's own disk, whose ID the listing spells in another way.
			d.Unattributed = append(d.Unattributed, disk)
		default:
			d.Leaked = append(d.Leaked, disk)
		}
	}
}

// addUnlisted takes the answer of [survey.ask].
func (d *Differences) addUnlisted(v volume.Volume, answer error) {
	if answer == nil {
		return
	}
	record := Record{Volume: v.Spec.Key(), ExternalID: v.Status.ExternalID, Message: answer.Error()}
	if errors.Is(answer, volume.NotFound) {
		d.Gone = append(d.Gone, record)
	} else {
		d.Unconfirmed = append(d.Unconfirmed, record)
	}
}

func (d *Differences) addAttachments(key volume.Key, disk Disk, before, after *ledger) {
	if disk.AttachedTo == nil {
		return // the plugin does not say
	}
	for _, machine := range disk.AttachedTo {
		if !before.accountsFor(key, machine) && !after.accountsFor(key, machine) {
			unknown := Attachment{Volume: key, ExternalID: disk.ExternalID, ExternalNodeID: machine, Node: after.nodes[machine]}
			d.UnknownAttachments = append(d.UnknownAttachments, unknown)
		}
	}
	attachedBefore := before.attached(key, disk.ExternalID)
	for _, attachment := range after.attached(key, disk.ExternalID) {
		if slices.Contains(attachedBefore, attachment) && !slices.Contains(disk.AttachedTo, attachment.ExternalNodeID) {
			d.LostAttachments = append(d.LostAttachments, attachment)
		}
	}
}
