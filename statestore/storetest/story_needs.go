package storetest

import (
	"slices"

	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

const (
	staticName   = "data"
	dynamicName  = "cache"
	scratchLabel = "scratch"
)

// need is a request that a story's jobs choose from. Two jobs with one need compete for it, but for a
// volume that is to be reclaimed, whose name has the job's in it.
type need struct {
	words   string
	request volume.Request
}

var (
	csiTemplate   = &volume.Template{Plugin: memplugin.CSI, MinBytes: gib}
	hostTemplate  = &volume.Template{Plugin: memplugin.Host, MinBytes: gib}
	scratchLabels = map[string]string{scratchLabel: "yes"}
)

var basicNeeds = []need{
	{"the single-writer CSI volume logs", volume.Request{Kind: volume.CSI, Source: "logs", Access: volume.SingleNodeWriter}},
	{"the multi-writer CSI volume shared", volume.Request{Kind: volume.CSI, Source: "shared", Access: volume.MultiNodeMultiWriter}},
	{"a CSI volume db[i] each, in zones a, b, a", volume.Request{Kind: volume.CSI, Source: "db", Access: volume.SingleNodeWriter, PerAlloc: true}},
	{"the host volume data, shared", volume.Request{Kind: volume.Host, Source: staticName}},
	{"the host volume data, sticky", volume.Request{Kind: volume.Host, Source: staticName, Sticky: true}},
	{"a CSI volume disk[i] each, made on demand", volume.Request{
		Kind: volume.CSI, Source: "disk", Access: volume.SingleNodeWriter, PerAlloc: true, Template: csiTemplate,
	}},
	{"a sticky host volume cache, made on demand", volume.Request{Kind: volume.Host, Source: dynamicName, Sticky: true, Template: hostTemplate}},
}

var allNeeds = slices.Concat(basicNeeds, []need{
	{"the CSI volume feed, as its one writer", volume.Request{Kind: volume.CSI, Source: "feed", Access: volume.MultiNodeSingleWriter}},
	{"the CSI volume feed, as a reader", volume.Request{Kind: volume.CSI, Source: "feed", Access: volume.MultiNodeSingleWriter, ReadOnly: true}},
	{"the CSI block device raw, shared on one node", volume.Request{
		Kind: volume.CSI, Source: "raw", Access: volume.SingleNodeMultiWriter, Attachment: volume.BlockDevice,
	}},
	{"a host volume part[i] each, made on demand", volume.Request{
		Kind: volume.Host, Source: "part", Access: volume.SingleNodeSingleWriter, PerAlloc: true, Template: hostTemplate,
	}},
	{"a scratch host volume", volume.Request{
		Kind: volume.Host, Source: "tmp", Scratch: true, Template: &volume.Template{Plugin: memplugin.Host, Labels: scratchLabels},
	}},
	{"a scratch CSI volume", volume.Request{
		Kind: volume.CSI, Source: "work", Access: volume.SingleNodeWriter, Scratch: true,
		Template: &volume.Template{Plugin: memplugin.CSI, MinBytes: gib, Labels: scratchLabels},
	}},
	{"a scratch CSI volume from the snapshot " + snapshotID, volume.Request{
		Kind: volume.CSI, Source: "trial", Access: volume.SingleNodeWriter, Scratch: true,
		Template: &volume.Template{Plugin: memplugin.CSI, FromSnapshot: snapshotID, Labels: scratchLabels},
	}},
	{"a CSI volume each, to be reclaimed", volume.Request{
		Kind: volume.CSI, Source: "state", Access: volume.SingleNodeWriter, PerAlloc: true,
		Template: &volume.Template{Plugin: memplugin.CSI, MinBytes: gib, Reclaim: true},
	}},
	{"a sticky host volume, to be reclaimed", volume.Request{
		Kind: volume.Host, Source: "spool", Sticky: true, Template: &volume.Template{Plugin: memplugin.Host, Reclaim: true},
	}},
})
