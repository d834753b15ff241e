package hostplugin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"
)

// sighting is what the file system said of a path.
type sighting struct {
	spellings []string
	info      fs.FileInfo // nil if missing is set
	missing   error
}

func examine(path string) sighting {
	info, err := os.Stat(path)
	return sighting{spellings(path), info, err}
}

func (s sighting) is(other sighting) bool { return os.SameFile(s.info, other.info) }

func (s sighting) holds(other sighting) bool {
	return s.is(other) || within(s.spellings, other.spellings)
}

// lookup is a call of examine, which on a dead network mount may never return.
type lookup struct {
	deadline time.Time
	done     chan struct{}
	found    sighting // set once done is closed
}

// look examines a path for at most OperationTimeout. Callers share an outstanding lookup and its
// deadline, so a dead mount costs one thread and one wait. On an error only the path's text is known.
func (n *Node) look(ctx context.Context, path string) (sighting, error) {
	n.mu.Lock()
	l := n.lookups[path]
	if l == nil {
		l = &lookup{deadline: time.Now().Add(n.config.OperationTimeout), done: make(chan struct{})}
		n.lookups[path] = l
		go func() {
			l.found = n.examine(path)
			n.mu.Lock()
			defer n.mu.Unlock()
			delete(n.lookups, path)
			close(l.done)
		}()
	}
	n.mu.Unlock()
	unseen := sighting{spellings: []string{path}}
	select {
	case <-l.done:
		return l.found, nil
	case <-ctx.Done():
		return unseen, ctx.Err()
	case <-time.After(time.Until(l.deadline)):
		return unseen, fmt.Errorf("the path %q has not answered in %v", path, n.config.OperationTimeout)
	}
}

// find looks at a volume's path, which must exist. Only a look that was cut short is worth retrying.
func (n *Node) find(ctx context.Context, r record) (sighting, error) {
	found, err := n.look(ctx, r.Path)
	switch {
	case err != nil:
	case errors.Is(found.missing, fs.ErrNotExist):
		err = final("the path %q does not exist", r.Path)
	case found.missing != nil:
		err = final("cannot reach the path %q: %v", r.Path, errors.Unwrap(found.missing))
	case !r.Adopted && r.Plugin == Mkdir && !found.info.IsDir():
		err = final("the path %q is not a directory", r.Path)
	}
	return found, err
}

// otherVolume returns the name of a volume, static or dynamic but for the given one, whose path
// matches, or "". unsure says that some path did not answer, and was judged by its text alone.
func (n *Node) otherVolume(ctx context.Context, exceptID string, matches func(sighting) bool) (name string, unsure error) {
	type other struct{ name, path string }
	var others []other
	for name, static := range n.config.Static {
		others = append(others, other{name, static.Path})
	}
	n.mu.Lock()
	for _, e := range n.entries {
		if e.ID != exceptID && !e.unfinished() {
			others = append(others, other{e.Name, e.Path})
		}
	}
	n.mu.Unlock()

	var mu sync.Mutex
	sideBySide(others, func(o other) {
		found, err := n.look(ctx, o.path)
		mu.Lock()
		defer mu.Unlock()
		if matches(found) {
			name = max(name, o.name)
		}
		if err != nil {
			unsure = err
		}
	})
	return name, unsure
}

// requireFree refuses a path that clashes with another volume's. A path that does not answer is
// taken to be apart from one that does.
func (n *Node) requireFree(ctx context.Context, id, path string, clashes func(sighting) bool) error {
	if other, _ := n.otherVolume(ctx, id, clashes); other != "" {
		return final("%q already holds the volume %q", path, other)
	}
	return ctx.Err()
}
