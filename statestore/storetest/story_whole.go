package storetest

import (
	"slices"

	"pgregory.net/rapid"
)

// wholeStory draws the stories of [CheckWholeScheduler].
var wholeStory = rapid.Custom(func(t *rapid.T) (events []event) {
	if chance(t, 12) {
		events = append(events, event{happen: (*world).crowdJoins, first: maybe(t, 30, 1), second: below(t, 2)})
	}
	for range 2 + below(t, 3) {
		events = append(events, drawJoin(t)...)
	}
	theme := drawTheme(t)
	episodes := wholeEpisodes(theme)
	events = append(events, drawJob(theme)(t)...)
	events = append(events, pluginsFinish)
	for range 12 + below(t, 20) {
		events = append(events, pickWeighted(t, episodes)(t)...)
		if chance(t, 60) {
			events = append(events, allocsExit, pluginsFinish)
		}
	}
	return append(events, ending()...)
})

// drawTheme draws the index of a need. It favours the sticky ones, since there are most ways to wrong those.
func drawTheme(t *rapid.T) int {
	choices := make([]weighted[int], len(allNeeds))
	for i, n := range allNeeds {
		choices[i] = weighted[int]{1, i}
		if n.request.Sticky {
			choices[i].weight = 3
		}
	}
	return pickWeighted(t, choices)
}

// wholeEpisodes are those of a story whose jobs tend to compete for one need, its theme.
func wholeEpisodes(theme int) []weighted[episode] {
	return []weighted[episode]{
		// Jobs.
		{8, drawJob(theme)},
		{4, drawRollingUpdate},
		{3, single((*world).crash, maxReplicas)},
		{3, single((*world).endJob, 2)},
		{2, single((*world).resubmit, 1)},
		{3, single((*world).retire, maxReplicas)},
		{4, drawInterval(theme)},
		// The scheduler's own troubles.
		{5, hazardBefore(single((*world).armRace, int(rivalImports)), theme)},
		{3, hazardBefore(single((*world).armMishap, int(crashes)), theme)},
		{4, single((*world).restart, 1)},
		// Nodes.
		{1, drawJoin},
		{5, drawDrain},
		{4, drawOutage},
		{7, single((*world).restoreNode, 1)},
		{2, single((*world).reboot, 2)},
		{1, single((*world).remount, 1)},
		{3, drawFlap},
		// Plugins and operators.
		{3, drawFault},
		{5, drawOperation},
		{4, drawLimit(theme)},
		{3, drawSnapshot},
	}
}

func drawJob(theme int) episode {
	return func(t *rapid.T) []event {
		job := event{happen: (*world).submit, first: below(t, maxReplicas), second: theme, size: below(t, 3), priority: below(t, 3)}
		if chance(t, 40) {
			job.second = below(t, len(allNeeds))
		}
		job.third = maybe(t, 45, 1+below(t, len(allNeeds)))
		job.subject = pickWeighted(t, []weighted[int]{{8, plainJob}, {1, jobInOtherNamespace}, {1, jobWithNoVolumes}})
		return []event{job}
	}
}

// hazardBefore follows a hazard with something for the scheduler to place.
func hazardBefore(hazard episode, theme int) episode {
	return func(t *rapid.T) []event {
		return append(hazard(t), drawWork(t, theme))
	}
}

// drawWork draws an event that gives the scheduler something to place.
func drawWork(t *rapid.T, theme int) event {
	return oneOf(t, drawJob(theme), single((*world).update, maxReplicas), single((*world).crash, maxReplicas))(t)[0]
}

// drawLimit imposes a limit, and mostly lifts it again.
func drawLimit(theme int) episode {
	return func(t *rapid.T) []event {
		limit := single(pick(t, limits), 4)(t)[0]
		return []event{limit, drawWork(t, theme), limit}[:3-maybe(t, 20, 1)]
	}
}

func drawSnapshot(t *rapid.T) []event {
	take := single((*world).takeSnapshot, 1)(t)[0]
	return []event{take, pluginsFinish, single((*world).changeSnapshot, 2)(t)[0]}[:1+below(t, 3)]
}

// drawInterval ends a job, and brings it back once something has had a chance at its idle volumes.
func drawInterval(theme int) episode {
	return func(t *rapid.T) []event {
		end := event{happen: (*world).endJob, subject: below(t, len(jobNames))}
		meanwhile := oneOf(t, drawJob(theme), drawOperation)(t)
		return slices.Concat([]event{end, allocsExit, pluginsFinish}, meanwhile, []event{pluginsFinish, {happen: (*world).resubmit}})
	}
}

// drawDrain drains a node, and may have an operator help a replica whose data is there.
func drawDrain(t *rapid.T) []event {
	help := single(oneOf(t, (*world).move, (*world).repin, (*world).giveUpPin), 4)(t)[0]
	return []event{single((*world).drain, 1)(t)[0], allocsExit, help}[:1+maybe(t, 60, 2)]
}

// drawOutage loses a node, and goes some way towards being rid of it.
func drawOutage(t *rapid.T) []event {
	events := []event{{happen: (*world).lose, subject: below(t, 4)}}
	for _, happen := range []func(*world, event){(*world).powerOff, (*world).fenceLost, (*world).removeNode}[:below(t, 4)] {
		events = append(events, event{happen: happen})
	}
	return events
}

// drawFlap breaks a part of a node, and mostly mends it again.
func drawFlap(t *rapid.T) []event {
	flap := single((*world).flap, 3)(t)[0]
	work := single((*world).update, maxReplicas)(t)[0]
	mend := oneOf(t, flap, flap, single((*world).recoverVolume, 2)(t)[0])
	return []event{flap, work, mend}[:3-maybe(t, 20, 1)]
}

func drawFault(t *rapid.T) []event {
	fault := event{happen: (*world).injectFault, first: below(t, len(faultEffects)), second: below(t, len(faultySteps))}
	work := event{happen: (*world).update, subject: below(t, len(jobNames))}
	return []event{fault, work, allocsExit, pluginsFinish, pluginsFinish, {happen: (*world).retrySteps}}[:6-maybe(t, 20, 1)]
}

func drawOperation(t *rapid.T) []event { return single(pick(t, operations), 4)(t) }
