//go:build unix

package hostplugin

import (
	"context"
	"fmt"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// BenchmarkFillNode makes mkdir volumes one at a time, with an announcement after each.
func BenchmarkFillNode(b *testing.B) {
	forEachSize(b, func(b *testing.B, node *Node, volumes int) {
		b.StartTimer()
		performForEach(b, node, claims.Create, volumes)
	})
}

// BenchmarkEmptyNode deletes them in the same way.
func BenchmarkEmptyNode(b *testing.B) {
	forEachSize(b, func(b *testing.B, node *Node, volumes int) {
		performForEach(b, node, claims.Create, volumes)
		b.StartTimer()
		performForEach(b, node, claims.Delete, volumes)
	})
}

// forEachSize gives work a new node for each round, with the timer stopped.
func forEachSize(b *testing.B, work func(b *testing.B, node *Node, volumes int)) {
	for _, volumes := range []int{200, 2000} {
		b.Run(fmt.Sprint("volumes=", volumes), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				node, err := Open(b.Context(), Config{
					NodeID: "n1", StateDir: b.TempDir(), VolumesDir: b.TempDir(),
					Announce: func(context.Context, Report) error { return nil },
				})
				must.NoError(b, err)
				work(b, node, volumes)
				must.NoError(b, node.Close())
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*volumes), "µs/volume")
		})
	}
}

func performForEach(tb testing.TB, node *Node, kind claims.StepKind, volumes int) {
	for i := range volumes {
		spec := volume.Spec{Kind: volume.Host, ID: fmt.Sprint("v", i), Name: fmt.Sprint("v", i), Plugin: Mkdir, Node: "n1"}
		token := claims.Token{Kind: kind, Volume: spec.Key(), Serial: uint64(kind)}
		_, err := node.Perform(tb.Context(), claims.Step{Token: token, Volume: volume.Volume{Spec: spec}, Node: "n1"})
		must.NoError(tb, err)
	}
}
