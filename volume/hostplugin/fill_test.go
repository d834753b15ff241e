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

// BenchmarkFillNode makes 2,000 mkdir volumes, and builds the report after each.
func BenchmarkFillNode(b *testing.B) {
	for b.Loop() {
		node, err := Open(b.Context(), Config{
			NodeID: "n1", StateDir: b.TempDir(), VolumesDir: b.TempDir(),
			Announce: func(context.Context, Report) error { return nil },
		})
		must.NoError(b, err)
		for i := range 2000 {
			spec := volume.Spec{Kind: volume.Host, ID: fmt.Sprint("v", i), Name: fmt.Sprint("v", i), Plugin: Mkdir, Node: "n1"}
			token := claims.Token{Kind: claims.Create, Volume: spec.Key(), Serial: 1}
			_, err := node.Perform(b.Context(), claims.Step{Token: token, Volume: volume.Volume{Spec: spec}, Node: "n1"})
			must.NoError(b, err)
		}
		must.NoError(b, node.Close())
	}
}
