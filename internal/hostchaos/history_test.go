//go:build unix

package hostchaos

import (
	"fmt"
	"strings"

	"github.com/berth/berth/claims"
)

// event is something that is counted, to show that the test reaches it.
type event string

const (
	startedAfresh        event = "an alloc started on an empty volume"
	startedOnItsData     event = "an alloc started on its data"
	startedAfterMove     event = "an alloc started on its data after a move"
	startedAfterReturn   event = "an alloc started on its data after that was registered again"
	startedOnDisowned    event = "an alloc started on disowned data"
	lateCommandStale     event = "a late command was stale"
	lateStepCall         event = "a step was called late"
	lateFingerprint      event = "a fingerprint arrived late"
	killedInMidCall      event = "an agent was killed while its plugin ran"
	dataWentMissing      event = "data was missing at a boot"
	recordDamaged        event = "a record was lost or corrupted"
	dataDeleted          event = "data was deleted"
	scratchDataDeleted   event = "a scratch volume's data was deleted"
	reclaimedDataDeleted event = "a retired replica's data was deleted"
	lossAccepted         event = "a loss was accepted"
	storeRestarted       event = "the store restarted"
)

// expectedEvents are those that even a quick run must see.
var expectedEvents = []event{
	startedAfresh, startedOnItsData, startedAfterMove, startedAfterReturn, lateCommandStale, lateStepCall,
	lateFingerprint, killedInMidCall, dataWentMissing, recordDamaged, dataDeleted, lossAccepted, storeRestarted,
	scratchDataDeleted, reclaimedDataDeleted,
}

// history is what happened under one seed.
type history struct {
	root    string
	entries []entry
	counts  map[event]int
}

type entry struct {
	text string
	err  error
}

func (h *history) note(format string, args ...any) { h.noteResult(nil, format, args...) }

func (h *history) noteResult(err error, format string, args ...any) {
	h.entries = append(h.entries, entry{fmt.Sprintf(format, args...), err})
}

func (h *history) count(what event) { h.counts[what]++ }

// story returns the part of the history that the seed fixes. An error's text is not part of it, since
// that may hold an inode's number.
func (h *history) story() []string {
	var lines []string
	for _, e := range h.entries {
		lines = append(lines, fmt.Sprint(strings.ReplaceAll(e.text, h.root, ""), " ", e.err == nil))
	}
	return lines
}

func (h *history) String() string {
	var text strings.Builder
	for _, e := range h.entries {
		text.WriteString("\n" + e.text)
		if e.err != nil {
			text.WriteString(" => " + e.err.Error())
		}
	}
	return strings.ReplaceAll(text.String(), h.root, "")
}

func label(r claims.Replica) string { return r.Namespace + "/" + r.String() }
