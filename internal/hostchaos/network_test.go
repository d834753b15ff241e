//go:build unix

package hostchaos

import (
	"slices"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// message is a batch of commands for the store.
type message struct {
	text     string
	commands []statestore.Command
	// subject, if set, is the ID of the volume that the batch is about.
	subject string
	// accepted, if set, is called each time that the store accepts the batch, with the state that it met.
	accepted func(before *statestore.View)
}

// lateMessage is a batch, a step call or a fingerprint that is still on its way.
type lateMessage struct {
	deliver func()
	// expired, if set, says that the message is now later than berth can guard against. It is then lost.
	expired func() bool
}

func (m lateMessage) arrive() {
	if m.expired == nil || !m.expired() {
		m.deliver()
	}
}

// commit takes a message to the store now.
func (f *fleet) commit(m message) error {
	data, err := statestore.EncodeCommands(m.commands...)
	must.NoError(f.t, err)
	commands, err := statestore.DecodeCommands(data)
	must.NoError(f.t, err)

	before := f.view()
	_, err = f.store.Apply(commands...)
	f.history.noteResult(err, "%s", m.text)
	if err == nil && m.accepted != nil {
		m.accepted(before)
	}
	return err
}

// send takes a message to the store now, later, or both.
func (f *fleet) send(m message) {
	f.keepEcho(m.subject, f.delayed(m, nil))
	if f.faultOneIn(8) {
		f.sendLate(m, nil)
		return
	}
	_ = f.commit(m) // a refusal is in the history, and the sender acts on the state that it sees next
	if f.faultOneIn(3) {
		f.sendLate(m, nil)
	}
}

func (f *fleet) sendLate(m message, expired func() bool) {
	f.late = append(f.late, f.delayed(m, expired))
}

func (f *fleet) delayed(m message, expired func() bool) lateMessage {
	m.text = "late: " + m.text
	deliver := func() {
		err := f.commit(m)
		if volume.ReasonOf(err) == volume.Stale {
			f.history.count(lateCommandStale)
		}
	}
	return lateMessage{deliver, expired}
}

// keepEcho saves a message about a volume, to be repeated at any time while the faults last.
func (f *fleet) keepEcho(subject string, m lateMessage) {
	if subject != "" {
		f.echoes[subject] = append(f.echoes[subject], m)
	}
}

// echoSomeVolumesPast repeats old messages about a volume's ID, in any order. It reaches further back than
// ordinary delays do, to earlier incarnations and homes.
func (f *fleet) echoSomeVolumesPast() {
	withOneOf(f, f.volumesWhere(anyVolume), func(v statestore.VolumeInfo) {
		past := f.echoes[v.Spec.ID]
		for _, i := range f.dice.Perm(len(past))[:min(4, len(past))] {
			past[i].arrive()
		}
	})
}

func (f *fleet) deliverSomeLateMessage() {
	for range min(2, len(f.late)) {
		i := f.dice.IntN(len(f.late))
		m := f.late[i]
		f.late = slices.Delete(f.late, i, i+1)
		m.arrive()
	}
}

func batch(commands ...statestore.Command) []statestore.Command { return commands }
