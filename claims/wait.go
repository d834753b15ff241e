package claims

import (
	"fmt"

	"github.com/berth/berth/volume"
)

// Wait is one claim that keeps an alloc from starting, and why.
type Wait struct {
	Request string
	Volume  volume.Ref
	Phase   Phase
	// Reason says why a waiting claim is not granted, and Holders which allocs must exit first.
	Reason  volume.Reason    `json:",omitzero"`
	Holders []volume.AllocID `json:",omitzero"`
	// Step is the step that must be done next, if any, and Failure is its last failure.
	Step    Token   `json:",omitzero"`
	Failure Failure `json:",omitzero"`
}

// String says, for an operator, what the claim waits for.
func (w Wait) String() string {
	text := fmt.Sprintf("request %s on %s is %s", w.Request, w.Volume, w.Phase)
	if w.Reason != 0 {
		text += ": " + w.Reason.String()
	}
	if len(w.Holders) > 0 {
		text += ", held by"
	}
	for _, holder := range w.Holders {
		text += " " + string(holder)
	}
	if w.Step.Kind != 0 {
		text += fmt.Sprintf(", until its %s step is done", w.Step.Kind)
	}
	if w.Failure.Message != "" {
		text += ", which failed: " + w.Failure.Message
	}
	return text
}
