// Package statestore keeps a cluster's nodes, volumes and claims, and refuses whatever would break the
// rules. You change a [Store] by committing a batch of commands, which takes effect whole or not at all,
// and read it through a [View], which never changes.
//
//	store := statestore.New()
//	_, err := store.Apply(statestore.PutNode{Node: node}, statestore.Place{Alloc: alloc, Node: node.ID})
//	if err == nil && store.View().MayStart(alloc) {
//		fmt.Println("start it in", store.View().ClaimsOfAlloc(alloc.ID)[0].Path)
//	}
//
// That store is in memory. Package boltstore has one that survives a crash. The commands are:
//
//   - for allocs, which are runs of a workload: [Place], [Mount], [Stop], [Release], [Import] and [Forget];
//   - for nodes: [PutNode], [SetNodeStatus], [RemoveNode], [FenceNode], [UnfenceNode], [Remount] and [DismissOrphan];
//   - for volumes: [CreateVolume], [RegisterVolume], [UpdateVolume], [SetTopology], [MoveVolume], [RecoverVolume],
//     [PauseVolume], [ResumeVolume], [DeleteVolume] and [DeregisterVolume];
//   - for jobs and their data: [Retire], [GrowJob], [Pin], [Unpin], [UnpinJob], [Disown] and [DisownJob];
//   - for snapshots: [TakeSnapshot], [RegisterSnapshot], [UpdateSnapshot], [DeleteSnapshot] and [DeregisterSnapshot];
//   - for limits: [Cordon], [Uncordon], [SetQuota], [ReportPool] and [RemovePool];
//   - for plugin calls: [CompleteStep], [FailStep] and [RetryStep];
//   - for the time: [SetClock].
//
// A refusal is a [*volume.Refusal], inside a [*CommandError] that says which command it was. Whatever is
// passed in or handed back is a copy. The same commands give the same state, results and snapshot in
// every store.
package statestore
