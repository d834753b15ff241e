// Package storetest finds the bugs in a program that embeds berth. [CheckWholeScheduler] runs your scheduler
// through generated stories, in which the kit plays the jobs, the nodes and the storage.
//
//	err := storetest.CheckWholeScheduler(options, func(world *storetest.World) (storetest.Scheduler, error) {
//		store := world.MemoryStore()
//		return storetest.Scheduler{Store: store, Schedule: newSchedule(store, world)}, nil
//	})
//
// [CheckScheduler] is a lighter check, of a scheduler that is a single function. [CheckLog],
// [CheckPerformer], [CheckRelay] and [CheckBackend] test the other things that your program may implement,
// and [CheckInvariants] checks a view. Each returns an error that says what is wrong, or nil. Package
// memplugin, below this one, is storage in memory for tests of your own.
//
// The generators are for properties of your own, with pgregory.net/rapid. They draw from small
// pools of names, so that conflicts are common, and shrink towards the plainest case. Those that
// take a view aim most of what they draw at what it holds; a nil view is an empty one.
package storetest
