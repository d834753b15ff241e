// Package claims describes a workload's use of volumes. An [Alloc] is one run of a workload on one node.
// Once it is placed, each of its requests is a [Claim], and each plugin call that a claim needs is a [Step].
//
//	data := volume.StickyRequest("data", "pgdata", volume.Template{Plugin: "mkdir"})
//	alloc := claims.Alloc{ID: "db-0-v1", Job: "db", Group: "main", Index: 0, Requests: []volume.Request{data}}
//	fmt.Println(alloc.Replica(), alloc.Validate())
//
// [Group.Validate] checks a whole job when it is submitted. [UsageOf] says which claims may share a volume,
// and needs no store.
package claims
