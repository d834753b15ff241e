package hostplugin

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/berth/berth/claims"
)

// create makes a volume that has no path yet. own is the record of an earlier attempt, if there was one.
func (n *Node) create(ctx context.Context, own, want record) (claims.Outcome, error) {
	want, err := n.beginCreate(ctx, own, want)
	if err != nil {
		return claims.Outcome{}, err
	}
	if err := n.put(entry{record: want}); err != nil {
		return claims.Outcome{}, err
	}
	made, outcome, err := n.make(ctx, want)
	if err != nil {
		return claims.Outcome{}, n.leaveOut(want, n.cleanUp(ctx, want, err))
	}
	err = n.putMade(ctx, made)
	if isFinal(err) {
		want.Overlapped = true
		if err := n.put(entry{record: want}); err != nil {
			return claims.Outcome{}, err
		}
	}
	if err != nil {
		return claims.Outcome{}, n.leaveOut(want, err)
	}
	return outcome, nil
}

// beginCreate returns the record of an attempt to create. It refuses a first attempt if the volume's usual
// directory has files in it, which a plugin would hand to the new volume, whoever left them.
func (n *Node) beginCreate(ctx context.Context, own, want record) (record, error) {
	if own.ID != "" {
		want.Began = own.Began
		want.Fresh = own.Fresh
		want.Overlapped = own.Overlapped
		return want, nil
	}
	found, err := n.look(ctx, want.usualPath())
	if err != nil {
		return want, err
	}
	if found.contents == filled {
		const wayOut = "register that directory, remove it, or use another ID"
		return want, final("%q holds files that are not this volume's: %s", want.usualPath(), wayOut)
	}
	want.Began = fileClock()
	want.Fresh = want.Plugin != Mkdir && found.missing != nil && !mayHaveStorage(want)
	return want, nil
}

// mayHaveStorage reports whether the volumes directory may have a file such as ID.img, or anything with the
// volume's name as a word in its own, such as NAMESPACE.NAME.
func mayHaveStorage(r record) bool {
	named := regexp.MustCompile(`(^|[^[:alnum:]])` + regexp.QuoteMeta(strings.ToValidUTF8(r.Name, "")) + `($|[^[:alnum:]])`)
	files, err := os.ReadDir(r.VolumesDir)
	for _, file := range files {
		if !file.IsDir() && strings.HasPrefix(file.Name(), r.ID+".") {
			return true
		}
		if strings.Contains(file.Name(), r.Name) && named.MatchString(file.Name()) {
			return true
		}
	}
	return err != nil
}

// make calls create for a volume with no path, and returns the entry that it would have.
func (n *Node) make(ctx context.Context, r record) (entry, claims.Outcome, error) {
	outcome, err := n.callCreate(ctx, r)
	if err != nil {
		return entry{}, claims.Outcome{}, err
	}
	r.Path = outcome.Path
	r.Fresh = false
	r.Overlapped = false
	made, err := n.verify(ctx, r, trustAnything)
	if isLoss(err) {
		err = final("plugin %s: create: it answered with %q, which does not exist", r.Plugin, r.Path)
	}
	return made, outcome, err
}

// cleanUp has the plugin delete what a first create left when it failed for good, and returns the failure.
// It does not if the delete could hit anything older.
func (n *Node) cleanUp(ctx context.Context, r record, failure error) error {
	if !isFinal(failure) || !r.Fresh || r.Overlapped {
		return failure
	}
	p, err := n.plugin(ctx, r.Plugin)
	if err != nil {
		return failure // it never ran
	}
	err = n.whileClear(ctx, r, func() error { return p.delete(ctx, r) })
	if err != nil {
		return fmt.Errorf("%w; what it left was not cleared: %s", failure, err.Error())
	}
	return failure
}
