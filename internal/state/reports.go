package state

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

func (s *State) requireDue(token claims.Token) (debtor, error) {
	if err := token.Volume.Validate(); err != nil {
		return debtor{}, err
	}
	b, due := s.findDue(token)
	if !due {
		return b, refuse(volume.Stale, token.Volume, fmt.Sprintf("that %s step is not due", token.Kind))
	}
	return b, nil
}

// CompleteStep records that a step succeeded.
func (d *Draft) CompleteStep(token claims.Token, outcome claims.Outcome) error {
	var bad volume.FieldErrors
	bad.Nest("Outcome", outcome.Validate())
	b, err := d.requireDue(token)
	if err := cmp.Or(bad.Err(), err); err != nil {
		return err
	}
	switch {
	case b.claim != nil:
		d.completeClaimStep(b.claim, &outcome)
	case b.attachment != nil:
		d.completeAttachmentStep(*b.attachment, &outcome)
	default:
		err = d.completeVolumeStep(b.volume, &outcome)
	}
	d.grantFreed()
	return err
}

func (d *Draft) completeClaimStep(c *claimRow, outcome *claims.Outcome) {
	if c.step.kind == claims.Unpublish {
		d.leaveAttachment(c)
		return
	}
	published := *c
	published.Mount, published.step, published.Path = claims.Published, owed{}, cmp.Or(outcome.Path, c.Path)
	d.setClaim(c, &published)
	d.settleNodeExpansion(c.Volume.Key, c.Node)
}

func (d *Draft) completeAttachmentStep(a attachmentRow, outcome *claims.Outcome) {
	switch a.step.kind {
	case claims.Attach:
		a.publishContext = check.CloneMap(outcome.PublishContext)
		d.advance(a, claims.Stage)
	case claims.Stage:
		a.stagingPath = cmp.Or(outcome.Path, a.stagingPath)
		d.advance(a, claims.Publish)
	case claims.ExpandNode:
		a.expandedTo, a.step = d.volume(a.volume).nodeBytes, owed{}
		d.indexAttachment(&a, true)
	case claims.Unstage:
		d.advance(a, claims.Detach)
	default:
		d.closeAttachment(&a)
	}
}

func (d *Draft) completeVolumeStep(old *volumeRow, outcome *claims.Outcome) error {
	row := *old
	status := &row.Status
	switch {
	case old.step.kind == claims.Delete:
		d.indexVolume(old, nil)
		d.freedNodes = append(d.freedNodes, old.Spec.Node)
		return nil
	case old.step.kind == claims.Expand:
		d.completeExpansion(old, outcome)
		return nil
	case old.Spec.Kind == volume.Host:
		status.Path = cmp.Or(outcome.Path, status.Path)
	case outcome.ExternalID == "":
		return invalid("Outcome.ExternalID", "is required")
	case d.disks.Find(disk{old.Spec.Plugin, outcome.ExternalID}) != nil:
		// Two records of one disk could have two writers.
		row.step.failure = claims.Failure{Message: "the plugin returned the external ID of another volume", Final: true}
		d.putVolume(old, &row)
		return nil
	default:
		status.ExternalID, status.Context = outcome.ExternalID, check.CloneMap(outcome.Context)
		if len(outcome.Topology) > 0 {
			status.Topology = outcome.Topology.Clone()
		}
	}
	status.Bytes = cmp.Or(outcome.Bytes, status.Bytes)
	row.provisioned, row.step = true, owed{}
	d.putVolume(old, &row)
	d.renewMountSteps(row.id(), d.renewed) // those of an imported claim lacked the external ID
	return nil
}

func (d *Draft) completeExpansion(old *volumeRow, outcome *claims.Outcome) {
	row := *old
	row.Status.Bytes = cmp.Or(outcome.Bytes, old.Spec.MinBytes)
	if row.wantsToGrow() {
		message := fmt.Sprintf("the plugin made it %d bytes, short of the %d asked for", row.Status.Bytes, row.Spec.MinBytes)
		row.step.failure = claims.Failure{Message: message, Final: true}
	}
	// An expansion that the nodes owe from before is still owed.
	if row.Spec.Kind == volume.CSI && (outcome.ExpandOnNodes || row.nodeBytes > 0) {
		row.nodeBytes = row.Status.Bytes
	}
	d.putVolume(old, &row)
	for node, at := range d.entry(volume.Ref{Key: row.id()}).sites.All() {
		if a := at.attachment; a != nil && a.step.kind == claims.ExpandNode {
			d.replaceStep(debtor{attachment: a}, d.owe(claims.ExpandNode))
		}
		d.settleNodeExpansion(row.id(), node)
	}
}

// FailStep keeps a failure with its step. An earlier attempt's late report leaves a final one in place.
func (d *Draft) FailStep(token claims.Token, failure claims.Failure) error {
	b, err := d.requireDue(token)
	if err == nil && (failure.Final || !b.step().failure.Final) {
		step := b.step()
		step.failure = claims.Failure{Message: printable(failure.Message), Final: failure.Final}
		d.replaceStep(b, step)
	}
	return err
}

// printable makes a plugin's message safe to keep and to show.
func printable(message string) string {
	message = check.Printable(message[:min(len(message), check.MaxMessage)])
	return cmp.Or(strings.Clone(strings.TrimSpace(message)), "no message was given")
}

// RetryStep gives a step that has failed a new token, and drops its failure.
func (d *Draft) RetryStep(token claims.Token) error {
	b, err := d.requireDue(token)
	if err == nil {
		d.replaceStep(b, d.retried(b.step()))
	}
	return err
}

// retried renews a step that has failed.
func (d *Draft) retried(step owed) owed {
	if step.failure == (claims.Failure{}) {
		return step
	}
	return d.renewed(step)
}

// renewed returns a step, if there is one, with a new token and no failure.
func (d *Draft) renewed(step owed) owed {
	if step.kind == 0 {
		return step
	}
	return d.owe(step.kind)
}

// renewMountSteps renews the steps of a volume's attachments and claims.
func (d *Draft) renewMountSteps(key volume.Key, renew func(owed) owed) {
	for _, at := range d.entry(volume.Ref{Key: key}).sites.All() {
		if a := at.attachment; a != nil {
			d.replaceStep(debtor{attachment: a}, renew(a.step))
			for _, c := range at.claims.All() {
				d.replaceStep(debtor{claim: c}, renew(c.step))
			}
		}
	}
}

func (d *Draft) replaceStep(b debtor, step owed) {
	switch {
	case step == b.step():
	case b.claim != nil:
		c := *b.claim
		c.step = step
		d.setClaim(b.claim, &c)
	case b.attachment != nil:
		a := *b.attachment
		a.step = step
		d.indexAttachment(&a, true)
	default:
		row := *b.volume
		row.step = step
		d.putVolume(b.volume, &row)
	}
}
