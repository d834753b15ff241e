//go:build unix

package hostplugin

import (
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

func TestDeletionsOnAFullNodeShareOneLookAtEveryPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(c *Config) { c.PluginDir = "" })
		var all []volume.Volume
		for i := range fewVolumes + 10 {
			all = append(all, r.do(claims.Create, r.volume(fmt.Sprint("v", i), fmt.Sprint("v", i), Mkdir)))
		}
		moveInto := func(holder, moved string) {
			must.NoError(t, os.Rename(r.path("volumes", moved), r.path("volumes", holder, moved)))
			r.link("volumes/"+holder+"/"+moved, "volumes/"+moved)
		}
		var looks atomic.Int64
		r.examine = func(path string) sighting {
			looks.Add(1)
			return examine(path)
		}

		moveInto("v1", "v2")
		r.do(claims.Delete, all[0])
		must.Greater(t, fewVolumes, looks.Swap(0))
		r.do(claims.Delete, all[3])
		r.failsForNow(claims.Delete, all[1], `also holds the volume "v2"`)
		must.Less(t, 10, looks.Load())

		moveInto("v4", "v5")
		time.Sleep(sweepLife + 1)
		r.failsForNow(claims.Delete, all[4], `also holds the volume "v5"`)
	})
}
