// Package feasibility tells a scheduler on which nodes an alloc's volumes let it run, which is best, and
// what must stop to make room. An alloc is one run of a workload.
//
//	plan := feasibility.NewPlan(store.View())
//	for node := range plan.Match(alloc).Nodes() {
//		if plan.Place(alloc, node) == nil {
//			break
//		}
//	}
//	result, err := store.Apply(plan.Commands()...)
//
// A [Plan] is a private draft over one view of the store. [Plan.Match] resolves an alloc's requests once, and
// then answers for any number of nodes. A node is feasible exactly when placing the alloc there would
// commit, since both ask the same rules.
package feasibility
