package transition

import (
	"cmp"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// AddVolume creates or registers a volume.
func (d *Draft) AddVolume(spec volume.Spec, origin volume.Origin) error {
	budget := admit.BudgetOf(d.state)
	constraints, err := spec.CompileFor(origin, &budget)
	d.tally.Add(budget.Spent())
	if err := cmp.Or(admit.Valid(d.state, err), d.requireSizeAllowed(&spec)); err != nil {
		return err
	}
	spec = spec.Normalized()
	if spec.Kind == volume.Host {
		err = d.requireAddableHost(&spec, constraints, origin)
	} else {
		err = d.requireAddableCSI(&spec, origin)
	}
	if err != nil {
		return err
	}
	row := d.newVolume(spec, origin)
	if spec.Kind == volume.CSI && origin == volume.Created {
		err = admit.RequireRoom(d.state, *row)
	}
	if err := cmp.Or(err, admit.RequireQuota(d.state, row.ID(), 1, row.ReservedBytes())); err != nil {
		return err
	}
	d.putVolume(nil, row)
	return nil
}

func (d *Draft) requireAddableHost(spec *volume.Spec, constraints constraint.List, origin volume.Origin) error {
	if err := cmp.Or(admit.RequireNode(d.state, spec.Node), admit.RequireUnused(d.state, spec)); err != nil {
		return err
	}
	fit := admit.NewFit(d.state, spec, constraints, max(spec.MinBytes, spec.Bytes), &d.tally)
	if origin == volume.Registered {
		return cmp.Or(fit.RequireOnKnownNode(), admit.RequireOwnPath(d.state, spec, spec.Path))
	}
	return fit.ToCreate().RequireOnReadyNode()
}

func (d *Draft) requireAddableCSI(spec *volume.Spec, origin volume.Origin) error {
	if err := admit.RequireUnused(d.state, spec); err != nil {
		return err
	}
	totals := d.state.Plugin(spec.Plugin).Totals
	if origin == volume.Registered || totals.Creates() {
		return cmp.Or(admit.ResolveSource(d.state, spec), admit.RequireModifiable(d.state, spec))
	}
	refusal := cannotCreate(spec)
	if totals.Controllers == 0 {
		refusal.Reason = volume.ControllerUnavailable
	}
	return refusal
}

func cannotCreate(spec *volume.Spec) *volume.Refusal {
	refusal := admit.Refuse(volume.Unsupported, spec.Key(), "no controller of the plugin creates and deletes volumes")
	refusal.Plugin = spec.Plugin
	return refusal
}

// newVolume takes over a spec that is normalized and has been admitted.
func (d *Draft) newVolume(spec volume.Spec, origin volume.Origin) *state.VolumeRow {
	registered := origin == volume.Registered
	row := &state.VolumeRow{
		Volume: volume.Volume{Spec: spec, Status: volume.Status{
			Origin: origin, Incarnation: d.draft.NextSerial(), LastUsed: d.draft.Now,
			Bytes: spec.Bytes, Path: spec.Path, Adopted: registered && spec.Kind == volume.Host,
			ExternalID: spec.ExternalID, Context: spec.Context, Topology: spec.Topology,
			DigestFirst: spec.Kind == volume.CSI && !registered && d.state.Has(rules.Homes),
		}},
		Provisioned: registered && spec.Kind == volume.CSI,
		OwesModify:  registered && len(spec.MutableParameters) > 0,
	}
	if !registered {
		row.Status.MutableParameters = spec.MutableParameters
	}
	d.state.InternTopology(row)
	return row
}

// requireSizeAllowed refuses a CSI volume's real size where the rules do not yet take one.
func (d *Draft) requireSizeAllowed(spec *volume.Spec) error {
	tooEarly := spec.Kind == volume.CSI && spec.Bytes != 0 && !d.state.Has(rules.GrowthOnRequest)
	return admit.BadField("Bytes", check.If(tooEarly, "is only for host volumes"))
}
