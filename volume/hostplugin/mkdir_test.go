//go:build unix

package hostplugin

import (
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
)

func stat(t *testing.T, path string) fs.FileInfo {
	info, err := os.Stat(path)
	must.NoError(t, err)
	return info
}

func TestMkdirModeIgnoresTheUmask(t *testing.T) {
	r := newRig(t)
	defer syscall.Umask(syscall.Umask(0o077))
	for text, mode := range map[string]fs.FileMode{
		"": 0o700, "0777": 0o777, "750": 0o750, "1777": fs.ModeSticky | 0o777, "2770": fs.ModeSetgid | 0o770,
	} {
		v := r.volume("v"+text, "data"+text, Mkdir)
		if text != "" {
			v.Spec.Parameters = map[string]string{"mode": text}
		}
		must.Eq(t, r.path("volumes", v.Spec.ID), r.do(claims.Create, v).Status.Path)
		must.Eq(t, fs.ModeDir|mode, stat(t, r.path("volumes", v.Spec.ID)).Mode())
	}
}

func TestMkdirOwner(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	uid, gid := os.Getuid()+1000, os.Getgid()+1001
	v := r.volume("v", "data", Mkdir)
	v.Spec.Parameters = map[string]string{"uid": strconv.Itoa(uid), "gid": strconv.Itoa(gid)}
	if os.Chown(r.mkdir("probe"), uid, gid) != nil {
		r.failsForGood(claims.Create, v, "usually takes root")
		must.Eq(t, "", r.list("volumes"))
		return
	}
	owner := stat(t, r.do(claims.Create, v).Status.Path).Sys().(*syscall.Stat_t)
	must.Eq(t, [2]int{uid, gid}, [2]int{int(owner.Uid), int(owner.Gid)})
}

func TestMkdirLeavesAnOwnerOfMinusOne(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.volume("v", "data", Mkdir)
	v.Spec.Parameters = map[string]string{"uid": "-1", "gid": "-1"}
	owner := stat(t, r.do(claims.Create, v).Status.Path).Sys().(*syscall.Stat_t)
	usual := stat(t, r.mkdir("probe")).Sys().(*syscall.Stat_t)
	must.Eq(t, [2]uint32{usual.Uid, usual.Gid}, [2]uint32{owner.Uid, owner.Gid})
}

func TestMkdirRejectsBadParameters(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, bad := range [][2]string{
		{"mode", "rwx"}, {"mode", "0888"}, {"mode", "10000"}, {"mode", ""}, {"mode", "-1"},
		{"uid", "root"}, {"uid", "-2"}, {"gid", "4294967295"}, {"gid", "4294967296"}, {"Mode", "0700"},
	} {
		v := r.volume("v", "data", Mkdir)
		v.Spec.Parameters = map[string]string{bad[0]: bad[1]}
		r.failsForGood(claims.Create, v, bad[0])
		r.do(claims.Delete, v)
	}
	must.Eq(t, "", r.list("volumes"))
}

func TestMkdirLeavesWhatExists(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.volume("v", "data", Mkdir)
	v.Spec.Parameters = map[string]string{"mode": "0777"}
	r.mkdir("volumes/v")
	must.Eq(t, fs.ModeDir|0o700, stat(t, r.do(claims.Create, v).Status.Path).Mode())

	r.write("volumes/file", "kept", 0o600)
	must.NoError(t, os.Symlink(r.mkdir("elsewhere"), r.path("volumes/link")))
	for _, id := range []string{"file", "link"} {
		v := r.volume(id, id, Mkdir)
		r.failsForGood(claims.Create, v, "is not a directory")
		r.do(claims.Delete, v)
	}
	must.Eq(t, "file link v", r.list("volumes"))
}

func TestMkdirRemovesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.do(claims.Create, r.volume("v", "data", Mkdir))
	must.NoError(t, os.Symlink(r.mkdir("elsewhere"), r.path("volumes/v/link")))
	r.write("elsewhere/file", "kept", 0o600)

	r.with.Static = map[string]fingerprint.HostVolume{"fixed": {Path: r.mkdir("volumes/v/sub")}}
	r.restart()
	r.failsForNow(claims.Delete, v, `also holds the volume "fixed"`)
	r.with.Static = nil
	r.restart()
	r.do(claims.Delete, v)

	r.do(claims.Delete, r.do(claims.Adopt, at(r.volume("far", "far", Mkdir), r.path("elsewhere"))))
	r.do(claims.Delete, r.do(claims.Adopt, at(r.volume("near", "near", Mkdir), r.mkdir("volumes/near")+"/")))
	must.Eq(t, "kept", r.read("elsewhere/file"))
	must.Eq(t, "", r.list("volumes"))
}
