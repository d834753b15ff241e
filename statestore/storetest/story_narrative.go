package storetest

import (
	"fmt"
	"slices"
	"strings"
)

// remark is one thing that is told in a story.
type remark struct {
	kind remarkKind
	text string
}

type remarkKind uint8

const (
	happening   remarkKind = iota // an event, or the verdict
	consequence                   // what follows from the remark before it
	deed                          // what the scheduler does, in words that follow "the scheduler"
)

func (w *world) tell(format string, args ...any) { w.remark(happening, fmt.Sprintf(format, args...)) }

func (w *world) tellConsequence(format string, args ...any) {
	w.remark(consequence, fmt.Sprintf(format, args...))
}

// tellDeed tells of something that the scheduler has done, which is progress.
func (w *world) tellDeed(format string, args ...any) {
	w.call.progressed = true
	w.remark(deed, fmt.Sprintf(format, args...))
}

// tellAttempt tells of something that the scheduler has tried in vain, unless it has since the last event.
func (w *world) tellAttempt(format string, args ...any) {
	attempt := remark{deed, fmt.Sprintf(format, args...)}
	if !slices.Contains(w.story[w.toldBeforeSettling:], attempt) {
		w.remark(attempt.kind, attempt.text)
	}
}

func (w *world) remark(kind remarkKind, text string) {
	if w.mistake == "" {
		w.story = append(w.story, remark{kind, text})
	}
}

// lines returns the story. That of a whole scheduler has more to tell, and so joins remarks that belong together.
func (w *world) lines() (lines []string) {
	previous := happening
	for _, r := range w.story {
		switch {
		case r.kind == happening:
			lines = append(lines, r.text)
		case r.kind == deed && previous == deed && w.whole:
			lines[len(lines)-1] += ", " + r.text
		case r.kind == deed:
			lines = append(lines, "  the scheduler "+r.text)
		case w.whole:
			lines[len(lines)-1] += "; " + r.text
		default:
			lines = append(lines, "  "+r.text)
		}
		previous = r.kind
	}
	return lines
}

// appendNew adds a phrase to a list, unless that has it.
func appendNew(phrases []string, phrase string) []string {
	if slices.Contains(phrases, phrase) {
		return phrases
	}
	return append(phrases, phrase)
}

func commas(phrases []string) string { return strings.Join(phrases, ", ") }
