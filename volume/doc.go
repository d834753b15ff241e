// Package volume describes storage: the [Spec] of a volume, an alloc's [Request] for one, and the
// [Refusal] that says why something is not allowed. An alloc is one run of a workload on one node.
//
//	disk := volume.Template{Plugin: "mkdir", MinBytes: 10 * volume.GiB}
//	requests := []volume.Request{
//		volume.StickyRequest("data", "pgdata", disk),
//		volume.ScratchRequest("tmp", volume.Host, disk),
//		volume.CSIRequest("archive", "wal-archive", volume.MultiNodeMultiWriter),
//	}
//
// A host volume is a directory on one node. A CSI volume is a disk or share that a storage system
// provides, through a plugin that follows the Container Storage Interface.
//
// Everything here is plain data or a pure function. Wherever a namespace is taken, an empty one
// means [DefaultNamespace].
package volume
