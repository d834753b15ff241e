package statestore

import (
	"reflect"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// Command is one change to the store: a value of one of this package's command types. Commands are
// plain data; [EncodeCommands] lets any RPC carry them to whoever commits.
type Command interface {
	apply(*transition.Draft) error
	// code writes the command's fields, or reads them. It returns the command as a plain value.
	code(*wire.Coder) Command
}

// commandTable lists every command. A command's position is its tag, which is stored, so a new one
// goes at the end.
var commandTable = []Command{
	PutNode{}, SetNodeStatus{}, RemoveNode{}, FenceNode{}, UnfenceNode{},
	CreateVolume{}, RegisterVolume{}, UpdateVolume{}, SetTopology{}, MoveVolume{}, DeleteVolume{}, DeregisterVolume{},
	Place{}, Import{}, Mount{}, Stop{}, Release{}, Forget{}, Pin{}, Unpin{}, UnpinJob{},
	CompleteStep{}, FailStep{}, RetryStep{},
	Format1{},
	DismissOrphan{}, Disown{}, DisownJob{}, RecoverVolume{}, Remount{},
	PauseVolume{}, ResumeVolume{}, Retire{}, GrowJob{}, SetClock{},
	Cordon{}, Uncordon{}, SetQuota{}, ReportPool{}, RemovePool{},
	TakeSnapshot{}, RegisterSnapshot{}, UpdateSnapshot{}, DeleteSnapshot{}, DeregisterSnapshot{},
}

// Format1 ends every batch that [DecodeCommands] reads from format 1. It changes nothing itself. It
// has the batch decided under the rules of the release that wrote it, so that a stored log replays
// exactly. Once a store has taken a newer batch, it has no effect.
type Format1 struct{}

func (Format1) apply(*transition.Draft) error { return nil }

func (c Format1) code(*wire.Coder) Command { return c }

// rulesOf returns the rules that a batch asks for, and its commands less the one that asks.
func rulesOf(commands []Command) (rules.Number, []Command) {
	if last := len(commands) - 1; last >= 0 {
		if _, isFormat1 := commands[last].(Format1); isFormat1 {
			return rules.First, commands[:last]
		}
	}
	return rules.Present, commands
}

func checkBatch(commands []Command) error {
	_, commands = rulesOf(commands)
	if problem := check.Count(len(commands), check.MaxBatch); problem != "" {
		return &volume.Refusal{Reason: volume.Invalid, Detail: "the batch " + problem}
	}
	for i, command := range commands {
		value := reflect.ValueOf(command)
		if !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil() {
			return &CommandError{i, &volume.Refusal{Reason: volume.Invalid, Detail: "the command is nil"}}
		}
	}
	return nil
}
