package storetest

import (
	"pgregory.net/rapid"
)

// event is one thing that happens in a story. It does nothing, and tells nothing, where it does not
// apply. Its numbers choose among what there is at the time, and lower is plainer.
type event struct {
	happen func(*world, event)
	// subject is a node or a job; what the rest mean depends on the event.
	subject, first, second, third int
}

// plainer returns each event that differs from e by one lower number.
func (e event) plainer() (all []event) {
	for _, number := range []*int{&e.subject, &e.first, &e.second, &e.third} {
		was := *number
		for *number = 0; *number < was; *number++ {
			all = append(all, e)
		}
	}
	return all
}

// choose returns the nth of a list that may have become shorter, or false if it is empty.
func choose[T any](list []T, n int) (chosen T, ok bool) {
	if len(list) == 0 {
		return chosen, false
	}
	return list[n%len(list)], true
}

const maxReplicas = 3

var storyGenerator = rapid.Custom(func(t *rapid.T) (events []event) {
	for range 1 + below(t, 4) {
		events = append(events, drawJoin(t)...)
	}
	events = append(events, drawJob(t)...)
	repeat(t, 4, func(t *rapid.T) { events = append(events, drawEpisode(t)...) })
	// Every job ends, so that every claim must.
	for job := range jobNames {
		events = append(events, event{happen: (*world).endJob, subject: job})
	}
	return append(events, allocsExit, pluginsFinish)
})

var (
	allocsExit    = event{happen: (*world).exitStopped}
	pluginsFinish = event{happen: (*world).performSteps}
)

type episode = func(*rapid.T) []event

func drawEpisode(t *rapid.T) []event {
	single := func(happen func(*world, event)) episode {
		return func(t *rapid.T) []event { return []event{{happen: happen, subject: below(t, 4), first: below(t, 3)}} }
	}
	return pickWeighted(t, []weighted[episode]{
		{3, single((*world).exitStopped)},
		{3, single((*world).performSteps)},
		{4, drawRollingUpdate},
		{3, drawJob},
		{4, single((*world).armRace)},
		{2, single((*world).crash)},
		{2, single((*world).drain)},
		{2, drawLoss},
		{4, single((*world).restoreNode)},
		{3, single((*world).flap)},
		{1, single((*world).endJob)},
		{1, drawJoin},
	})(t)
}

func drawJoin(t *rapid.T) []event {
	return []event{{happen: (*world).join, first: below(t, len(zones)), second: below(t, 3), third: below(t, 3)}}
}

func drawJob(t *rapid.T) []event {
	job := event{happen: (*world).submit, first: below(t, maxReplicas), second: below(t, len(needs))}
	job.third = maybe(t, 35, 1+below(t, len(needs)))
	return []event{job, pluginsFinish}[:1+below(t, 2)]
}

func drawRollingUpdate(t *rapid.T) (events []event) {
	job := below(t, len(jobNames))
	for replica := range maxReplicas {
		events = append(events, event{happen: (*world).update, subject: job, first: replica})
		events = append(events, []event{allocsExit, pluginsFinish}[:below(t, 3)]...)
	}
	return events
}

func drawLoss(t *rapid.T) []event {
	node := below(t, 4)
	return []event{{happen: (*world).lose, subject: node}, {happen: (*world).fence, subject: node}}[:1+below(t, 2)]
}
