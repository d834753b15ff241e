package placement

import (
	"context"
	"fmt"
	"strings"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/enum"
	"github.com/berth/berth/volume"
)

// Policy judges a volume after its node is chosen and before anything is committed. It is asked
// again if a lost race changes the node. An error stops the submission.
type Policy func(ctx context.Context, review Review) ([]Finding, error)

// Review is what a [Policy] sees. It is a copy.
type Review struct {
	Action Action
	// Spec is as it would be stored, with its defaults and its node.
	Spec volume.Spec
	// Existing is the volume before an update, and otherwise nil.
	Existing *volume.Volume
	// Node is a host volume's node, if that is known, and otherwise nil.
	Node *fingerprint.Node
}

// Finding is one objection of a [Policy].
type Finding struct {
	Level   Level
	Message string
}

// String returns the level and the message.
func (f Finding) String() string { return fmt.Sprintf("%s: %s", f.Level, f.Message) }

// Level says whether a [Finding] stops a submission.
type Level uint8

// The levels. The zero value is the strictest.
const (
	HardMandatory Level = iota // always stops it
	SoftMandatory              // stops it, unless it has Override
	Advisory                   // never stops it
)

var levelNames = enum.Names[Level]{"hard-mandatory", "soft-mandatory", "advisory"}

// String returns the name, such as "soft-mandatory".
func (l Level) String() string { return levelNames.String(l) }

// MarshalText implements [encoding.TextMarshaler].
func (l Level) MarshalText() ([]byte, error) { return levelNames.Marshal(l) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *Level) UnmarshalText(text []byte) error { return levelNames.Unmarshal(l, text) }

// PolicyError says that findings stopped a submission. It unwraps to a refusal for [volume.PolicyDenied].
type PolicyError struct {
	Volume   volume.Key
	Findings []Finding // those that stopped it
}

// Error implements error.
func (e *PolicyError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the refusal, with the findings as its detail.
func (e *PolicyError) Unwrap() error {
	lines := make([]string, len(e.Findings))
	for i, finding := range e.Findings {
		lines[i] = finding.String()
	}
	return &volume.Refusal{Reason: volume.PolicyDenied, Volume: volume.Ref{Key: e.Volume}, Detail: strings.Join(lines, "; ")}
}

// Enforce asks the policy, and returns its findings as warnings, or a [*PolicyError] if any stops
// the volume. A nil policy passes everything. [Placer.Submit] calls it; call it yourself for the
// volume of a template, which a placement makes with no submission.
func (p Policy) Enforce(ctx context.Context, review Review, override bool) ([]Finding, error) {
	if p == nil {
		return nil, nil
	}
	findings, err := p(ctx, review)
	if err != nil {
		return nil, fmt.Errorf("policy: %w", err)
	}
	var stopping []Finding
	for _, finding := range findings {
		if finding.Level != Advisory && (finding.Level != SoftMandatory || !override) {
			stopping = append(stopping, finding)
		}
	}
	if len(stopping) > 0 {
		return nil, &PolicyError{review.Spec.Key(), stopping}
	}
	return findings, nil
}
