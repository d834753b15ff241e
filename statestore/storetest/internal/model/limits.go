package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Cordons" and "Quotas".

func (m *Model) setCordon(cordon statestore.Cordon, on bool) Reasons {
	if on {
		m.cordons[cordon] = true
	} else {
		delete(m.cordons, cordon)
	}
	return when(badID(cordon.Plugin), volume.Invalid)
}

// cordoned says whether a plugin may make no volume on a node or, if that is empty, anywhere.
func (m *Model) cordoned(plugin volume.PluginID, id volume.NodeID) Reasons {
	return when(m.cordons[statestore.Cordon{Plugin: plugin}] || m.cordons[statestore.Cordon{Plugin: plugin, Node: id}], volume.Paused)
}

// Cordons returns every cordon, by plugin and then node.
func (m *Model) Cordons() []statestore.Cordon {
	return slices.SortedFunc(maps.Keys(m.cordons), func(a, b statestore.Cordon) int {
		return cmp.Or(cmp.Compare(a.Plugin, b.Plugin), cmp.Compare(a.Node, b.Node))
	})
}

func (m *Model) setQuota(quota statestore.Quota) Reasons {
	quota.Namespace = namespace(quota.Namespace)
	m.quotas[quota.Namespace] = quota
	if quota.Volumes == 0 && quota.Bytes == 0 {
		delete(m.quotas, quota.Namespace)
	}
	return when(badID(quota.Namespace) || quota.Volumes < 0 || quota.Bytes < 0, volume.Invalid)
}

// Quotas returns every quota, by namespace.
func (m *Model) Quotas() []statestore.Quota {
	return slices.SortedFunc(maps.Values(m.quotas), func(a, b statestore.Quota) int { return cmp.Compare(a.Namespace, b.Namespace) })
}

// Consumption recounts what a namespace takes.
func (m *Model) Consumption(namespace string) statestore.Consumption {
	used := statestore.Consumption{Namespace: namespace}
	for key, v := range m.volumes {
		if key.Namespace == namespace {
			used.Volumes++
			used.Bytes += max(v.spec.MinBytes, v.status.Bytes)
		}
	}
	for key, s := range m.snapshots {
		if key.Namespace == namespace {
			used.Snapshots++
			used.Bytes += s.status.Bytes
		}
	}
	return used
}

// withinQuotas says whether a command has added to a count, and left it past its limit. What a plugin
// reports is never refused.
func (m *Model) withinQuotas(before *Model, command statestore.Command) Reasons {
	if _, isReport := command.(statestore.CompleteStep); isReport {
		return none
	}
	var refused Reasons
	for namespace, quota := range m.quotas {
		was := before.Consumption(namespace)
		is := m.Consumption(namespace)
		tooMany := quota.Volumes > 0 && is.Volumes > max(was.Volumes, quota.Volumes)
		tooLarge := quota.Bytes > 0 && is.Bytes > max(was.Bytes, quota.Bytes)
		refused |= when(tooMany || tooLarge, volume.OverQuota)
	}
	return refused
}
