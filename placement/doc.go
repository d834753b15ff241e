// Package placement submits the volumes that users ask for. It chooses the node of a new host volume,
// puts a volume of either kind to your [Policy], and commits it.
//
//	placer := placement.Placer{Store: store, Commit: store.Commit}
//	spec := volume.HostSpec("data-1", "data", "mkdir", volume.GiB)
//	receipts, err := placer.Submit(ctx, placement.Submission{Action: placement.Create, Spec: spec})
//
// To choose a node for a workload, use package feasibility.
package placement
