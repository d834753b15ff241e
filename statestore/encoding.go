package statestore

import (
	"fmt"
	"reflect"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/wire"
)

// EncodeCommands returns a versioned, checksummed encoding of a batch, secrets included, to send to
// whoever commits. Equal batches give equal bytes, and every later release can decode them.
func EncodeCommands(commands ...Command) ([]byte, error) {
	if err := checkBatch(commands); err != nil {
		return nil, err
	}
	return wire.Commands.Encode(func(w *wire.Coder) { wire.List(w, &commands, writeCommand) }), nil
}

// DecodeCommands undoes [EncodeCommands]. Data that is truncated or corrupt, or that holds something
// from a newer release, is [volume.Invalid]. A batch of format 1 gets [Format1] as a last command.
func DecodeCommands(data []byte) ([]Command, error) {
	var commands []Command
	err := wire.Commands.Decode(data, func(w *wire.Coder) {
		wire.List(w, &commands, func(w *wire.Coder, command *Command) {
			if len(commands) > check.MaxBatch+1 { // a full batch may still end in Format1
				w.Fail()
			}
			*command = readCommand(w)
		})
		if w.Version() == 1 {
			commands = append(commands, Format1{})
		}
	})
	if err != nil {
		return nil, err
	}
	return commands, nil
}

// tagOf gives the position of each type in commandTable, and nameOf the name of the type at each.
var tagOf, nameOf = func() (map[reflect.Type]int, []string) {
	tags := map[reflect.Type]int{}
	var names []string
	for tag, blank := range commandTable {
		tags[reflect.TypeOf(blank)] = tag
		names = append(names, reflect.TypeOf(blank).Name())
	}
	return tags, names
}()

func writeCommand(w *wire.Coder, command *Command) {
	tag, plain := tagOf[reflect.TypeOf(*command)]
	if !plain {
		// It points to a command or embeds one, and coding it gives the command itself.
		var discarded wire.Scratch
		tag = tagOf[reflect.TypeOf((*command).code(discarded.Start()))]
	}
	wire.Int(w, &tag)
	defer w.Record("a command").End()
	(*command).code(w)
}

func readCommand(w *wire.Coder) Command {
	var tag uint64
	w.Uint64(&tag)
	if tag >= uint64(len(commandTable)) {
		w.Unknown(fmt.Sprintf("a command, with the tag %d,", tag))
		return nil
	}
	defer w.Record(nameOf[tag]).End()
	return commandTable[tag].code(w)
}

// EncodeStep returns a versioned, checksummed encoding of a step, secrets included, to send to
// whoever performs it.
func EncodeStep(step claims.Step) []byte {
	return wire.Step.Encode(func(w *wire.Coder) { wire.WholeStep(w, &step) })
}

// DecodeStep undoes [EncodeStep], with the same errors as [DecodeCommands].
func DecodeStep(data []byte) (claims.Step, error) {
	var step claims.Step
	err := wire.Step.Decode(data, func(w *wire.Coder) { wire.WholeStep(w, &step) })
	if err != nil {
		return claims.Step{}, err
	}
	return step, nil
}
