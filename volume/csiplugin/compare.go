package csiplugin

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/berth/berth/volume"
)

// findings is what comparing one kind of holdings gave. It uses only the fields of Differences that are not for snapshots.
type findings struct {
	Differences
	listed  bool  // some controller gave a listing
	failure error // why the others gave none
}

// compareTwice reports a difference only if a second comparison finds it too.
func (c Comparison) compareTwice(ctx context.Context, kind holdings) findings {
	first := c.compare(ctx, kind)
	if !first.needsConfirming() {
		return first
	}
	second := c.compare(ctx, kind)
	second.Differences = second.alsoIn(first.Differences)
	return second
}

// compare makes one comparison. It reads the store before and after it asks the plugin, and reports only
// what differs from both readings.
func (c Comparison) compare(ctx context.Context, kind holdings) findings {
	before := c.readLedger(kind)
	found := c.survey(ctx, before.view, kind)
	result := findings{Differences: Differences{Unreached: found.unreached}, listed: len(found.controllers) > 0, failure: found.failure}
	if !result.listed {
		return result
	}
	unlisted := map[volume.Key]error{}
	for _, r := range before.made {
		if _, listed := found.disks[r.externalID]; !listed && ctx.Err() == nil {
			unlisted[r.key] = found.ask(ctx, before.view, r)
		}
	}
	after := c.readLedger(kind)

	result.addUnrecorded(found, newStemFinder(kind.stemLetter(), c.Cluster), before, after)
	for _, r := range before.made {
		if !after.stillHas(r) {
			continue
		}
		disk, listed := found.disks[r.externalID]
		if listed {
			result.addAttachments(r.key, disk, before, after)
		} else {
			result.addUnlisted(r, unlisted[r.key])
		}
	}
	return result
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
func (d *Differences) addUnlisted(r record, answer error) {
	if answer == nil {
		return
	}
	unlisted := Record{Volume: r.key, ExternalID: r.externalID, Message: answer.Error()}
	if errors.Is(answer, volume.NotFound) {
		d.Gone = append(d.Gone, unlisted)
	} else {
		d.Unconfirmed = append(d.Unconfirmed, unlisted)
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
