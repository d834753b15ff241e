// Package runner makes the plugin calls that a store owes, such as creating or attaching a volume. The
// store lists them as steps. A [Runner] gives each to a [Performer], retries it, and commits the outcome.
//
//	steps := runner.Runner{Store: store, Commit: store.Commit, Performer: plugin}
//	go func() { stopped <- steps.Run(ctx) }()
//	ready, err := store.WaitReady(ctx, spec.Key())
//
// Run one runner for a store, and only against current state: on a leader that has applied its whole
// log, and after restoring a backup only once that has been reconciled with what the nodes really
// have. Old state lists old steps, and an old detach or delete can hit a volume that is in use.
package runner
