// Package storetest is a kit for property-based tests of code that embeds berth.
//
// [CheckWholeScheduler] tests a scheduler under churn, with the kit playing the jobs, the nodes and the
// storage, and [CheckScheduler] is a lighter check of one that is a single function. [CheckLog],
// [CheckPerformer], [CheckRelay] and [CheckBackend] test the other things that a host implements, and
// [CheckInvariants] checks a view. Each returns an error that says what is wrong, or nil. Package
// memplugin, below this one, is storage in memory for tests of your own.
//
// The generators are for properties of your own, with pgregory.net/rapid. They draw from small
// pools of names, so that conflicts are common, and shrink towards the plainest case. Those that
// take a view aim most of what they draw at what it holds; a nil view is an empty one.
package storetest
