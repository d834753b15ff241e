package server

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/berth/berth/examples/cluster/internal/gauges"
	"github.com/berth/berth/statestore"
)

// metrics answers from this server's own store, so that it works with no leader. It reads no volume or claim.
func (s *server) metrics(w http.ResponseWriter, _ *http.Request) {
	view := s.fsm.store.View()
	var page gauges.Page
	var leads int64
	if s.leader() == s.ID {
		leads = 1
	}
	page.Gauge("berth_leader", "1 if this server believes that it leads.").Set(leads)
	page.Gauge("berth_store_index", "The batches that this server's store has taken.").Set(int64(view.Index()))
	addTotals(&page, view.Totals())
	addNamespaces(&page, view)
	addPools(&page, view)
	w.Header().Set("Content-Type", gauges.ContentType)
	_, _ = w.Write(page.Bytes()) // fails only if the client has gone
}

func addTotals(page *gauges.Page, totals statestore.Totals) {
	setCounts(page.Gauge("berth_volumes", "Volumes, by state.", "state"), totals.Volumes)
	setCounts(page.Gauge("berth_snapshots", "Snapshots of volumes, by state.", "state"), totals.Snapshots)
	setCounts(page.Gauge("berth_claims", "Claims, by phase.", "phase"), totals.Claims)
	page.Gauge("berth_steps_due", "Plugin calls that are owed.").Set(int64(totals.StepsDue))
	page.Gauge("berth_steps_failing", "Due steps that have failed.").Set(int64(totals.StepsFailing))
	page.Gauge("berth_steps_failed_for_good", "Due steps that have failed, and are not being retried.").Set(int64(totals.StepsFailedForGood))
}

// enumeration is a state or a phase.
type enumeration interface {
	~uint8
	String() string
}

func setCounts[Key enumeration](gauge *gauges.Gauge, counts map[Key]int) {
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		gauge.Set(int64(counts[key]), key.String())
	}
}

func addNamespaces(page *gauges.Page, view *statestore.View) {
	volumes := page.Gauge("berth_namespace_volumes", "Volumes, by namespace and plugin.", "namespace", "plugin")
	bytes := page.Gauge("berth_namespace_bytes", "Bytes of volumes and snapshots, as a quota counts them.", "namespace", "plugin")
	for used := range view.Consumptions() {
		volumes.Set(int64(used.Volumes), used.Namespace, string(used.Plugin))
		bytes.Set(used.Bytes, used.Namespace, string(used.Plugin))
	}
	volumeLimit := page.Gauge("berth_quota_volumes", "The limit on a namespace's volumes, if it has one.", "namespace")
	byteLimit := page.Gauge("berth_quota_bytes", "The limit on a namespace's bytes, if it has one.", "namespace")
	for quota := range view.Quotas() {
		if quota.Volumes > 0 {
			volumeLimit.Set(int64(quota.Volumes), quota.Namespace)
		}
		if quota.Bytes > 0 {
			byteLimit.Set(quota.Bytes, quota.Namespace)
		}
	}
}

// addPools gives a pool's maps as JSON, in which no two pools look alike.
func addPools(page *gauges.Page, view *statestore.View) {
	labels := []string{"plugin", "place", "parameters"}
	free := page.Gauge("berth_pool_free_bytes", "A storage pool's free bytes, as last reported.", labels...)
	reserved := page.Gauge("berth_pool_reserved_bytes", "Bytes of new volumes that a pool's report does not yet count.", labels...)
	for pool := range view.Pools() {
		values := []string{string(pool.Plugin), asJSON(pool.Place), asJSON(pool.Parameters)}
		free.Set(pool.FreeBytes, values...)
		reserved.Set(pool.Reserved, values...)
	}
}

func asJSON(entries map[string]string) string {
	if len(entries) == 0 {
		return ""
	}
	data, _ := json.Marshal(entries) // a map of strings cannot fail
	return string(data)
}
