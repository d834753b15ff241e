//go:build unix

package hostchaos

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/statestore"
)

const corruptRecord = "not a record"

// loseDisk takes away every volume's directory, and may leave an empty one in its place, as a disk that
// was mounted there would.
func (f *fleet) loseDisk(m *machine) {
	leavesMountPoints := f.oneIn(2)
	f.history.note("%s loses its disk; mount points stay: %t", m.id, leavesMountPoints)
	for _, parent := range []string{m.volumesDir(), m.importsDir()} {
		dirs, err := os.ReadDir(parent)
		must.NoError(f.t, err)
		for _, dir := range dirs {
			path := filepath.Join(parent, dir.Name())
			if m.away[path] != "" {
				continue
			}
			m.away[path] = filepath.Join(m.dir, fmt.Sprint("away-", f.nextSerial()))
			must.NoError(f.t, os.Rename(path, m.away[path]))
			// A node that has never seen a path has only the operator's word for what belongs there.
			if leavesMountPoints && !f.oracle.isUnadopted(path) {
				must.NoError(f.t, os.Mkdir(path, 0o700))
			}
			f.oracle.wentMissing(path)
		}
	}
}

func (f *fleet) returnSomeDisk() { f.returnDisk(pick(f, f.machines)) }

// returnDisk brings back the missing directories that hold data, unless that has been given up.
func (f *fleet) returnDisk(m *machine) {
	for _, path := range slices.Sorted(maps.Keys(m.away)) {
		if !f.oracle.isMissing(path) {
			continue
		}
		f.history.note("%s comes back", path)
		must.NoError(f.t, os.RemoveAll(path))
		must.NoError(f.t, os.Rename(m.away[path], path))
		f.oracle.cameBack(path)
	}
	clear(m.away)
}

// damageSomeRecord removes or corrupts a volume's record while its agent is dead.
func (f *fleet) damageSomeRecord() {
	withOneOf(f, f.volumesWhere(isReady), func(v statestore.VolumeInfo) {
		m := f.machine(v.Spec.Node)
		f.killAgent(m)
		file := m.recordFile(v.Spec.ID)
		if f.oneIn(2) {
			f.history.note("%s is lost", file)
			must.NoError(f.t, os.RemoveAll(file))
		} else {
			f.history.note("%s is corrupted", file)
			must.NoError(f.t, os.WriteFile(file, []byte(corruptRecord), 0o600))
		}
		m.damages[v.Spec.ID]++
		f.oracle.recordLost(m.id, v.Spec.ID)
		f.history.count(recordDamaged)
	})
}

// removeCorruptRecord is the operator's repair of a record that cannot be read.
func (f *fleet) removeCorruptRecord(m *machine, id string) {
	text, err := os.ReadFile(m.recordFile(id))
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	must.NoError(f.t, err)
	if string(text) != corruptRecord {
		return
	}
	f.history.note("the operator removes %s", m.recordFile(id))
	must.NoError(f.t, os.Remove(m.recordFile(id)))
	if m.isUp() {
		f.heartbeat(m)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
