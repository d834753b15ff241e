//go:build linux && anydriver

package realmounts

import (
	"encoding/json"
	"flag"
	"testing"

	"github.com/shoenig/test/must"
)

var given driver

func init() {
	flag.StringVar(&given.command, "driver", "", "a shell command that serves a CSI driver at $CSI_SOCKET, as the node $CSI_NODE, with its data in $CSI_DIR")
	flag.Int64Var(&given.diskBytes, "driver.bytes", 1<<30, "the size of each volume, which grows to twice that")
	flag.IntVar(&given.disksPerNode, "driver.room", 0, "how many such volumes fill a node, at least 4; 0 skips the tests of a full node")
	flag.BoolVar(&given.nodeLocal, "driver.local", true, "a volume lies in the $CSI_DIR of one node")
	flag.BoolVar(&given.sized, "driver.sized", true, "a volume is a file system of its own, whose size df shows")
	flag.Func("driver.parameters", "the parameters of each volume, as a JSON object", func(text string) error {
		return json.Unmarshal([]byte(text), &given.parameters)
	})
}

func TestAnyDriver(t *testing.T) {
	if given.command == "" {
		t.Skip("give the driver's command with -driver")
	}
	must.NoError(t, errNoSandbox)
	must.Positive(t, given.diskBytes, must.Sprint("-driver.bytes"))
	must.True(t, given.disksPerNode == 0 || given.disksPerNode >= leastRoom, must.Sprint("-driver.room must be 0, or at least ", leastRoom))
	runSuite(t, given)
}
