package claims_test

import (
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// A sticky request belongs to a replica, so its alloc needs a job.
func Example() {
	data := volume.StickyRequest("data", "pgdata", volume.Template{Plugin: "mkdir"})
	alloc := claims.Alloc{ID: "db-0-v1", Job: "db", Group: "main", Index: 0, Requests: []volume.Request{data}}
	fmt.Println(alloc.Replica(), alloc.Validate())

	alloc.Job = ""
	fmt.Println(alloc.Validate())
	// Output:
	// db.main[0] <nil>
	// invalid: Requests[0].Sticky needs the alloc's Job
}
