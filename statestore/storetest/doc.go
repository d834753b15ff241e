// Package storetest is a kit for property-based tests of code that embeds berth.
//
// [CheckScheduler] tests a scheduler under churn, [CheckBackend] tests a backend, and
// [CheckInvariants] checks a view. Each returns an error that says what is wrong, or nil.
//
// The generators are for properties of your own, with pgregory.net/rapid. They draw from small
// pools of names, so that conflicts are common, and shrink towards the plainest case. Those that
// take a view aim most of what they draw at what it holds; a nil view is an empty one.
package storetest
