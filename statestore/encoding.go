package statestore

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/wire"
)

// Command is one change to the store: a value of one of this package's command types. Commands are
// plain data; [EncodeCommands] lets any log or RPC carry them.
type Command interface {
	apply(*state.Draft) error
	// code writes the command after its tag, or reads one whose tag has been read and returns it.
	code(*wire.Coder) Command
}

// tag is stored, so a new one goes at the end.
type tag uint8

const (
	tagPutNode tag = iota
	tagSetNodeStatus
	tagRemoveNode
	tagFenceNode
	tagUnfenceNode
	tagCreateVolume
	tagRegisterVolume
	tagUpdateVolume
	tagSetTopology
	tagMoveVolume
	tagDeleteVolume
	tagDeregisterVolume
	tagPlace
	tagImport
	tagMount
	tagStop
	tagRelease
	tagForget
	tagPin
	tagUnpin
	tagUnpinJob
	tagCompleteStep
	tagFailStep
	tagRetryStep
)

var blankCommands = [...]Command{
	tagPutNode:          PutNode{},
	tagSetNodeStatus:    SetNodeStatus{},
	tagRemoveNode:       RemoveNode{},
	tagFenceNode:        FenceNode{},
	tagUnfenceNode:      UnfenceNode{},
	tagCreateVolume:     CreateVolume{},
	tagRegisterVolume:   RegisterVolume{},
	tagUpdateVolume:     UpdateVolume{},
	tagSetTopology:      SetTopology{},
	tagMoveVolume:       MoveVolume{},
	tagDeleteVolume:     DeleteVolume{},
	tagDeregisterVolume: DeregisterVolume{},
	tagPlace:            Place{},
	tagImport:           Import{},
	tagMount:            Mount{},
	tagStop:             Stop{},
	tagRelease:          Release{},
	tagForget:           Forget{},
	tagPin:              Pin{},
	tagUnpin:            Unpin{},
	tagUnpinJob:         UnpinJob{},
	tagCompleteStep:     CompleteStep{},
	tagFailStep:         FailStep{},
	tagRetryStep:        RetryStep{},
}

func (t tag) write(w *wire.Coder) {
	if !w.Reading() {
		wire.Int(w, &t)
	}
}

// EncodeCommands returns a versioned, checksummed encoding of a batch, secrets included. Equal
// batches give equal bytes, and every later release can decode them.
func EncodeCommands(commands ...Command) ([]byte, error) {
	if err := checkBatch(commands); err != nil {
		return nil, err
	}
	return wire.Commands.Encode(func(w *wire.Coder) {
		wire.List(w, &commands, func(w *wire.Coder, c *Command) { (*c).code(w) })
	}), nil
}

// DecodeCommands undoes [EncodeCommands]. Data that is truncated, corrupt or of a newer version is
// [volume.Invalid].
func DecodeCommands(data []byte) ([]Command, error) {
	var commands []Command
	err := wire.Commands.Decode(data, func(w *wire.Coder) {
		wire.List(w, &commands, func(w *wire.Coder, c *Command) {
			var t tag
			if wire.Int(w, &t); int(t) >= len(blankCommands) || len(commands) > check.MaxBatch {
				w.Fail()
				return
			}
			*c = blankCommands[t].code(w)
		})
	})
	if err != nil {
		return nil, err
	}
	return commands, nil
}

// EncodeStep returns a versioned, checksummed encoding of a step, secrets included, to send to
// whoever performs it.
func EncodeStep(step claims.Step) []byte {
	return wire.Step.Encode(func(w *wire.Coder) { wire.WholeStep(w, &step) })
}

// DecodeStep undoes [EncodeStep], with the same errors as [DecodeCommands].
func DecodeStep(data []byte) (claims.Step, error) {
	var step claims.Step
	if err := wire.Step.Decode(data, func(w *wire.Coder) { wire.WholeStep(w, &step) }); err != nil {
		return claims.Step{}, err
	}
	return step, nil
}
