package volume_test

import (
	"fmt"

	"github.com/berth/berth/volume"
)

// A database keeps its data on its node, has scratch space, and shares an archive.
func Example() {
	disk := volume.Template{Plugin: "mkdir", MinBytes: 10 * volume.GiB}
	requests := []volume.Request{
		volume.StickyRequest("data", "pgdata", disk),
		volume.ScratchRequest("tmp", volume.Host, disk),
		volume.CSIRequest("archive", "wal-archive", volume.MultiNodeMultiWriter),
	}
	for _, request := range requests {
		fmt.Println(request.Name, request.Kind, request.Validate())
	}
	// Output:
	// data host <nil>
	// tmp host <nil>
	// archive csi <nil>
}
