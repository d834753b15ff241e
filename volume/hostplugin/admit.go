package hostplugin

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// maxParameters keeps DHV_PARAMETERS below Linux's limit of 128 KiB for one variable.
const maxParameters = 120 << 10

// validateStep refuses a step that no store would list for this node.
func (n *Node) validateStep(step claims.Step) error {
	spec := step.Volume.Spec
	kind := step.Token.Kind
	if spec.Kind != volume.Host {
		return final("%s is not a host volume's step", kind)
	}
	if kind != claims.Create && kind != claims.Adopt && kind != claims.Expand && kind != claims.Delete {
		return final("a host volume has no %s step", kind)
	}
	spec.Constraints = nil // they are the store's to judge, and it may hold some that are past today's budget
	if err := spec.Validate(); err != nil {
		return final("%v", err)
	}
	if step.Node != n.config.NodeID {
		return fmt.Errorf("a step for node %.512q reached node %q", step.Node, n.config.NodeID)
	}
	return nil
}

// validate refuses what the store accepts but a record or a plugin's environment cannot carry.
func (r record) validate(kind claims.StepKind) error {
	var bad volume.FieldErrors
	if kind == claims.Adopt || r.Adopted || r.Path != "" {
		bad.Add("Path", pathProblem(r.Path))
	}
	bad.Add("Plugin", check.If(r.Plugin == "" && r.unfinished() && !r.Adopted, "is required"))
	for _, value := range r.Parameters {
		if !utf8.ValidString(value) {
			bad.Add("Parameters", "has a value that is not valid UTF-8")
			break
		}
	}
	tooLong := len(encodeParameters(r.Parameters)) > maxParameters
	bad.Add("Parameters", check.If(tooLong, fmt.Sprintf("take more than %d bytes as JSON", maxParameters)))
	if err := bad.Err(); err != nil {
		return final("%v", err)
	}
	return nil
}

// errLate is not final. The store ignores the report of a step that is no longer due, and a step
// that only looks late, after the store was restored from a backup, goes through once the record
// has expired or is forgotten.
var errLate = errors.New("the node has already taken a later step for a volume with this ID")

// overtakes reports whether r comes from a later step than the one that describes want.
func (r record) overtakes(want record, kind claims.StepKind) bool {
	switch {
	case r.ID != want.ID:
		return false
	case kind == claims.Delete:
		return r.Incarnation != want.Incarnation && r.Serial > want.Serial // a deletion is never taken back
	case r.Forgotten:
		return false
	case r.Phase != live:
		return r.Serial >= want.Serial
	}
	return r.Serial > want.Serial
}

// continuedBy reports whether want, with the same ID, stands for the storage that r records. It may
// be a later incarnation: an orphan that is taken back, or a volume whose loss is accepted.
func (r record) continuedBy(want record) bool {
	switch {
	case want.Adopted:
		return r.Namespace == want.Namespace && r.Name == want.Name || r.isAt(want.Path)
	case r.Adopted, r.Phase == deleting && r.Incarnation != want.Incarnation:
		return false
	}
	return r.sameToPlugin(want)
}

// predecessor returns the node's own record of want's storage, or else a zero one. It fails if the
// slot belongs to another volume.
func predecessor(old, want record) (record, error) {
	switch {
	case old.ID == "" || old.Phase == deleted:
		return record{}, nil
	case old.ID != want.ID:
		return record{}, final("its ID would share a directory with that of volume %s on a disk that ignores letter case or trailing dots", old.ID)
	case old.continuedBy(want):
		return old, nil
	case old.unfinished():
		return record{}, nil
	}
	return record{}, final("the node has another volume with this ID, named %q, at %q: register that one, or have the node forget it", old.Name, old.Path)
}

// rivals returns the records that must give way for want to take its name, and fails if one cannot.
// The store gave the name to the later volume, so an earlier one that was never made gives way.
func (n *Node) rivals(want record) ([]record, error) {
	if _, static := n.config.Static[want.Name]; static {
		return nil, final("a static volume has the name %q", want.Name)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	var rivals []record
	for _, other := range n.named(want.Name) {
		if other.ID == want.ID {
			continue
		}
		if !other.unfinished() || other.Serial >= want.Serial {
			return nil, final("volume %s has the name %q on this node: delete that one, or have the node forget it", other.ID, want.Name)
		}
		rivals = append(rivals, other)
	}
	return rivals, nil
}

// admit returns the node's earlier record of want's storage, if any, and frees want's name for it.
// A final error means that the volume cannot be on this node.
func (n *Node) admit(old, want record) (record, error) {
	own, err := predecessor(old, want)
	if err != nil || own.Name == want.Name {
		return own, err
	}
	rivals, err := n.rivals(want)
	for _, rival := range rivals {
		err = errors.Join(err, n.drop(slotOf(rival.ID)))
	}
	return own, err
}
