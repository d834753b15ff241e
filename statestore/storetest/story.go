package storetest

import (
	"pgregory.net/rapid"
)

// event is one thing that happens in a story. It does nothing, and tells nothing, where it does not
// apply. Its numbers choose among what there is at the time, and lower is plainer.
type event struct {
	happen func(*world, event)
	// subject is a node, a job or a volume; what the next three mean depends on the event.
	subject, first, second, third int
	// size and priority are a job's, above the least.
	size, priority int
}

// plainer returns each event that differs from e by one lower number.
func (e event) plainer() (all []event) {
	for _, number := range []*int{&e.subject, &e.first, &e.second, &e.third, &e.size, &e.priority} {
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

var (
	allocsExit    = event{happen: (*world).exitStopped}
	pluginsFinish = event{happen: (*world).performSteps}
)

// episode draws some events that belong together.
type episode = func(*rapid.T) []event

// single returns the episode of one event, whose first number is below variants.
func single(happen func(*world, event), variants int) episode {
	return func(t *rapid.T) []event {
		return []event{{happen: happen, subject: below(t, 4), first: below(t, variants)}}
	}
}

// basicStory draws the stories of [CheckScheduler].
var basicStory = rapid.Custom(func(t *rapid.T) (events []event) {
	for range 1 + below(t, 4) {
		events = append(events, drawJoin(t)...)
	}
	events = append(events, drawBasicJob(t)...)
	repeat(t, 4, func(t *rapid.T) { events = append(events, pickWeighted(t, basicEpisodes)(t)...) })
	return append(events, ending()...)
})

var basicEpisodes = []weighted[episode]{
	{3, single((*world).exitStopped, 3)},
	{3, single((*world).performSteps, 3)},
	{4, drawRollingUpdate},
	{3, drawBasicJob},
	{4, single((*world).armRace, 3)},
	{2, single((*world).crash, 3)},
	{2, single((*world).drain, 3)},
	{2, drawLoss},
	{4, single((*world).restoreNode, 3)},
	{3, single((*world).flap, 3)},
	{1, single((*world).endJob, 3)},
	{1, drawJoin},
}

// ending ends every job, so that every claim must end.
func ending() (events []event) {
	for job := range jobNames {
		events = append(events, event{happen: (*world).endJob, subject: job})
	}
	return append(events, allocsExit, pluginsFinish)
}

func drawJoin(t *rapid.T) []event {
	return []event{{happen: (*world).join, first: below(t, len(zones)), second: below(t, 3), third: below(t, 3)}}
}

func drawBasicJob(t *rapid.T) []event {
	job := event{happen: (*world).submit, first: below(t, maxReplicas), second: below(t, len(basicNeeds))}
	job.third = maybe(t, 35, 1+below(t, len(basicNeeds)))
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
