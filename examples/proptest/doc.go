// Package proptest shows how to test a scheduler with package storetest. Its tests pass the scheduler
// of examples/scheduler, and hold the story that catches it once it has been given a tempting fault:
//
//	go test ./examples/proptest
package proptest
