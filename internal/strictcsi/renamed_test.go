package strictcsi_test

import (
	"testing"
	"time"

	"github.com/berth/berth/volume"
)

func TestRenamedThenRebuiltMachineHasOneWriter(t *testing.T) {
	tell(t, volume.MultiNodeSingleWriter, func(c *cluster, m *machine) {
		c.rename(m)
		c.mount("reader", m, true)
		c.pass(time.Minute)
		c.rebuild(m)
		c.pass(time.Minute)
		c.settle()
	})
}
