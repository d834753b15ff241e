package claims_test

import (
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// sound is the sharing table of docs/rules.md, read literally.
func sound(set []claims.Claim) bool {
	writers := 0
	for _, c := range set {
		if !c.ReadOnly {
			writers++
		}
	}
	return !slices.ContainsFunc(set, func(c claims.Claim) bool {
		mode := c.Capability.Access
		switch {
		case c.Capability.Attachment != set[0].Capability.Attachment:
			return true
		case c.Kind == volume.Host:
			return writers > 1 && (mode == volume.SingleNodeSingleWriter || c.Sticky && !c.ReadOnly && mode != volume.SingleNodeMultiWriter)
		case mode == volume.SingleNodeMultiWriter:
			return slices.ContainsFunc(set, func(o claims.Claim) bool { return o.Node != c.Node || o.Capability.Access != mode })
		case mode == volume.MultiNodeSingleWriter:
			return writers > 1
		}
		return !mode.MultiNode() && len(set) > 1
	})
}

func everyClaim(kind volume.Kind) (all []claims.Claim) {
	for mode := volume.SingleNodeReaderOnly; mode <= volume.MultiNodeMultiWriter; mode++ {
		for bits := range 8 {
			c := claims.Claim{Kind: kind, Node: "n1", ReadOnly: bits&1 == 1, Capability: volume.Capability{Access: mode, Attachment: volume.AttachmentMode(bits >> 2)}}
			if bits&2 == 2 && kind == volume.Host {
				c.Sticky = true
			} else if bits&2 == 2 {
				c.Node = "n2"
			}
			if (c.ReadOnly || !mode.ReaderOnly()) && (kind == volume.CSI || !mode.MultiNode()) {
				all = append(all, c)
			}
		}
	}
	return all
}

func TestTallyAgreesWithTheTableOnEverySetOfUpToThree(t *testing.T) {
	for _, kind := range []volume.Kind{volume.Host, volume.CSI} {
		var tally claims.Tally
		var extend func(set []claims.Claim)
		extend = func(set []claims.Claim) {
			for _, c := range everyClaim(kind) {
				larger := append(slices.Clip(set), c)
				if tally.Admits(&c) != sound(larger) {
					t.Fatalf("sound is %t for %+v", sound(larger), larger)
				}
				if sound(larger) && len(larger) < 3 {
					tally.Add(&c)
					must.EqOp(t, len(larger), tally.Readers()+tally.Writers())
					extend(larger)
					tally.Remove(&c)
				}
			}
		}
		extend(nil)
		must.EqOp(t, claims.Tally{}, tally)
	}
}
