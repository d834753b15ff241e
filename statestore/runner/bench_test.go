package runner_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
)

// BenchmarkDrain times a backlog of due steps, with instant calls and a real commit for each.
// With -short it leaves out the largest size.
func BenchmarkDrain(b *testing.B) {
	shapes := []struct {
		name string
		step func(i, size int) []statestore.Command
	}{
		{"many-nodes", func(i, _ int) []statestore.Command {
			return []statestore.Command{node(name("n", i/10)), createHost(name("v", i), name("n", i/10))}
		}},
		{"one-node", func(i, _ int) []statestore.Command { return []statestore.Command{createHost(name("v", i), "n0")} }},
		{"one-controller", func(i, _ int) []statestore.Command { return []statestore.Command{createCSI(name("v", i), "a")} }},
		{"one-volume", func(i, _ int) []statestore.Command {
			return append([]statestore.Command{node(name("n", i/10))}, mount(name("alloc", i), "shared", name("n", i/10))...)
		}},
		{"all-on-all", func(i, size int) (commands []statestore.Command) {
			side := int(math.Sqrt(float64(size)))
			if i%side == 0 {
				commands = append(commands, registerCSI(name("v", i/side), "nfs"))
			}
			if i < side {
				commands = append(commands, node(name("n", i)))
			}
			return append(commands, mount(name("alloc", i), name("v", i/side), name("n", i%side))...)
		}},
	}
	for _, shape := range shapes {
		for _, size := range []int{1_000, 10_000, 100_000} {
			if size > 10_000 && testing.Short() {
				continue
			}
			b.Run(fmt.Sprint(shape.name, "/", size), func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					commands := []statestore.Command{node("n0"), registerCSI("shared", "nfs")}
					for i := range size {
						commands = append(commands, shape.step(i, size)...)
					}
					store := statestore.New()
					for batch := range slices.Chunk(commands, 10_000) {
						_, err := store.Apply(batch...)
						must.NoError(b, err)
					}
					b.StartTimer()
					drain(b, store, size)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/step")
			})
		}
	}
}

func drain(b *testing.B, store *statestore.Store, steps int) {
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var done atomic.Int64
	commit := func(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
		result, err := store.Commit(ctx, commands...)
		if err != nil || done.Add(1) == int64(steps) {
			stop()
		}
		return result, err
	}
	must.NoError(b, runner.Runner{Store: store, Commit: commit, Performer: runner.PerformerFunc(succeed)}.Run(ctx))
	must.SliceEmpty(b, slices.Collect(store.View().Steps()))
}
