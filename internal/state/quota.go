package state

import (
	"cmp"
	"iter"

	"github.com/berth/berth/internal/wire"
)

// QuotaRow is the limits of a namespace. A limit of zero is none.
type QuotaRow struct {
	Namespace string
	Volumes   int
	Bytes     int64
}

// Kind implements [Row].
func (*QuotaRow) Kind() Kind { return QuotaKind }

// Key implements [Row].
func (r *QuotaRow) Key() string { return QuotaKind.prefix() + r.Namespace }

func (r *QuotaRow) code(c *wire.Coder) {
	defer c.Record("a quota").End()
	wire.String(c, &r.Namespace)
	wire.Int(c, &r.Volumes)
	wire.Int(c, &r.Bytes)
}

func (r *QuotaRow) indexed(s *State) Row { return rowOrNil(s.Quota(r.Namespace)) }

func (r *QuotaRow) check(*State) error {
	return cmp.Or(requireKeyParts(r.Namespace), require(r.Volumes >= 0 && r.Bytes >= 0, "a limit is negative"))
}

func (r *QuotaRow) insert(d *Draft) { d.SetQuota(r.Namespace, r) }

func (r *QuotaRow) withdraw(d *Draft, _ Row) { d.SetQuota(r.Namespace, nil) }

func diffQuotas(before, after *State, found *differences) {
	before.quotas.Diff(after.quotas, diffRows[string, QuotaRow](found))
}

// Quota returns the quota of a namespace, or nil.
func (s *State) Quota(namespace string) *QuotaRow { return s.quotas.Get(namespace) }

// Quotas yields every quota, by namespace.
func (s *State) Quotas() iter.Seq[*QuotaRow] { return valuesOf(s.quotas.All()) }

// SetQuota replaces the quota of a namespace. The row is nil for none.
func (d *Draft) SetQuota(namespace string, row *QuotaRow) {
	d.record(rowOrNil(d.Quota(namespace)), rowOrNil(row))
	d.quotas = d.quotas.SetOrDelete(namespace, row, row != nil)
	d.touch(QuotaTopic(namespace))
}
