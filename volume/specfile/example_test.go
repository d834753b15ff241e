package specfile_test

import (
	"fmt"
	"strings"

	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/specfile"
)

func Example() {
	reader := strings.NewReader(`type = "csi"
id          = "db"
plugin_id   = "ebs"
external_id = "db"
capability { access_mode = "single-node-writer" }
`)
	file, err := specfile.Read("db.hcl", reader)
	if err == nil {
		file, err = file.For(volume.Created)
	}
	fmt.Println(file.Warnings, err)
	// Output:
	// [db.hcl:4: external_id: is ignored, since the plugin makes a new volume: to use storage that exists, register the file instead] <nil>
}
