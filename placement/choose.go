package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Candidate is a node that can take a new host volume.
type Candidate struct {
	Node volume.NodeID
	// FreeBytes is what the volume's plugin has left there, or fingerprint.Unlimited.
	FreeBytes int64
	// Volumes is how many dynamic host volumes the node has.
	Volumes int
}

// Strategy compares two candidates, and is negative if a is the better. Ties go to the least node ID.
type Strategy func(a, b Candidate) int

func (s Strategy) prefers(a, b Candidate) bool {
	order := s(a, b)
	return order < 0 || order == 0 && a.Node < b.Node
}

// Spread prefers the most free bytes, then the fewest volumes. It is the default.
func Spread(a, b Candidate) int {
	return cmp.Or(cmp.Compare(b.FreeBytes, a.FreeBytes), cmp.Compare(a.Volumes, b.Volumes))
}

// BinPack prefers the fewest free bytes, then the most volumes.
func BinPack(a, b Candidate) int { return Spread(b, a) }

// Candidates returns the nodes that could take a new host volume: ready, in its pool, meeting its
// constraints, with its name free and its plugin's room. The spec need not have an ID yet.
func Candidates(view *statestore.View, spec volume.Spec) ([]Candidate, error) {
	fit, err := fitOf(stateOf(view), spec)
	if err != nil {
		return nil, err
	}
	count, all := fit.Candidates()
	candidates := slices.Grow([]Candidate(nil), count)
	for candidate := range all {
		candidates = append(candidates, Candidate(candidate))
	}
	return candidates, nil
}

// Choose returns the best of the [Candidates], or a [*NoNodeError]. A nil strategy is [Spread].
func Choose(view *statestore.View, spec volume.Spec, strategy Strategy) (volume.NodeID, error) {
	return choose(stateOf(view), spec, strategy)
}

// stateOf returns a view's state as the next commit will find it.
func stateOf(view *statestore.View) *state.State { return transition.Upgraded((*state.State)(view)) }

func choose(s *state.State, spec volume.Spec, strategy Strategy) (volume.NodeID, error) {
	fit, err := fitOf(s, spec)
	if err != nil {
		return "", err
	}
	if strategy == nil {
		strategy = Spread
	}
	var best Candidate
	_, all := fit.Candidates()
	for candidate := range all {
		if best.Node == "" || strategy.prefers(Candidate(candidate), best) {
			best = Candidate(candidate)
		}
	}
	if best.Node == "" {
		return "", &NoNodeError{spec.Key(), fit.Counts()}
	}
	return best.Node, nil
}

func fitOf(s *state.State, spec volume.Spec) (*admit.Fit, error) {
	named := spec
	named.ID = cmp.Or(spec.ID, "unnamed")
	var bad volume.FieldErrors
	bad.Add("Kind", check.If(spec.Kind == volume.CSI, "must be host: its plugin places a CSI volume"))
	constraints, err := named.CompileFor(volume.Created, new(constraint.Budget))
	bad.Nest("", err)
	if len(bad) > 0 {
		return nil, bad.Err()
	}
	return admit.NewFit(s, &spec, constraints, spec.MinBytes, nil).ToCreate(), nil
}

// NoNodeError says that no node can take a volume. It unwraps to a refusal for [volume.NoNode].
type NoNodeError struct {
	Volume volume.Key
	// Counts is how many nodes fail for each reason. A node counts under one only.
	Counts map[volume.Reason]int
}

// Error implements error.
func (e *NoNodeError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the refusal, with the counts as its detail.
func (e *NoNodeError) Unwrap() error {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(e.Counts)) {
		parts = append(parts, fmt.Sprintf("%d for %s", e.Counts[reason], reason))
	}
	detail := "there are no nodes to choose from"
	if len(parts) > 0 {
		detail = "nodes ruled out: " + strings.Join(parts, ", ")
	}
	if e.Counts[volume.Paused] > 0 {
		detail += "; paused means that the plugin is cordoned there: uncordon it, or use another"
	}
	return &volume.Refusal{Reason: volume.NoNode, Volume: volume.Ref{Key: e.Volume}, Detail: detail}
}
