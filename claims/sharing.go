package claims

import (
	"math/bits"

	"github.com/berth/berth/volume"
)

// Usage sums up a set of claims on one volume, in all that the sharing table asks about but their
// nodes. The zero value is the empty set.
type Usage uint16

const (
	// What one claim does and demands. A Tally counts these.
	claimed Usage = 1 << iota
	writes
	asFileSystem
	asBlockDevice
	wantsToBeAlone
	wantsOneWriter
	wantsOneNode // and that every claim wants the same
	allowsManyNodes
	// What only several claims can do.
	severalClaims
	severalWriters

	counted      = 8
	singleToMany = counted // shifts claimed and writes to severalClaims and severalWriters
)

// UsageOf returns the usage of the one claim that a request makes. It is the sharing table.
func UsageOf(r volume.Request) Usage {
	return usageOf(r.Kind, r.Capability(), r.ReadOnly, r.Sticky)
}

func usageOf(kind volume.Kind, capability volume.Capability, readOnly, sticky bool) Usage {
	u := claimed | allowsManyNodes | asFileSystem
	if capability.Attachment == volume.BlockDevice {
		u ^= asFileSystem | asBlockDevice
	}
	if !readOnly {
		u |= writes
	}
	switch mode := capability.Access; {
	case kind == volume.Host:
		if mode == volume.SingleNodeSingleWriter || sticky && !readOnly && mode != volume.SingleNodeMultiWriter {
			u |= wantsOneWriter
		}
	case mode == volume.SingleNodeMultiWriter:
		u ^= allowsManyNodes | wantsOneNode
	case mode == volume.MultiNodeSingleWriter:
		u |= wantsOneWriter
	case !mode.MultiNode():
		u |= wantsToBeAlone
	}
	return u
}

// Join returns the usage of two disjoint sets together.
func (u Usage) Join(other Usage) Usage {
	return u | other | (u&other&(claimed|writes))<<singleToMany
}

// Sound reports whether every claim's condition holds, provided that claims which must share a
// node do. [Tally.Admits] checks that too.
func (u Usage) Sound() bool {
	return !u.has(wantsToBeAlone|severalClaims) && !u.has(wantsOneWriter|severalWriters) &&
		!u.has(asFileSystem|asBlockDevice) && !u.has(wantsOneNode|allowsManyNodes)
}

// WantsOneWriter reports whether any of the claims asks that the volume have at most one writer.
func (u Usage) WantsOneWriter() bool { return u.has(wantsOneWriter) }

func (u Usage) has(all Usage) bool { return u&all == all }

// Tally counts a sound set of claims on one volume, so that admitting the thousandth costs what the
// first did. The zero value is empty.
type Tally struct {
	counts [counted]int32
	home   volume.NodeID
}

// Admits reports whether the set stays sound with c in it.
func (t *Tally) Admits(c *Claim) bool {
	return t.Usage().Join(c.Usage()).Sound() && (t.home == "" || t.home == c.Node)
}

// Add counts c in.
func (t *Tally) Add(c *Claim) { t.count(c, 1) }

// Remove counts c out again.
func (t *Tally) Remove(c *Claim) { t.count(c, -1) }

func (t *Tally) count(c *Claim, n int32) {
	usage := c.Usage()
	for bit := range t.counts {
		t.counts[bit] += n * int32(usage>>bit&1)
	}
	if usage.has(wantsOneNode) {
		t.home = c.Node
		if t.of(wantsOneNode) == 0 {
			t.home = ""
		}
	}
}

func (t *Tally) of(flag Usage) int { return int(t.counts[bits.TrailingZeros16(uint16(flag))]) }

// Usage sums up the set.
func (t *Tally) Usage() Usage {
	var u Usage
	for bit, n := range t.counts {
		if n > 0 {
			u |= 1 << bit
		}
	}
	if t.of(claimed) > 1 {
		u |= severalClaims
	}
	if t.of(writes) > 1 {
		u |= severalWriters
	}
	return u
}

// Home returns the node that any further claim must be on, or "" if there is no such condition.
func (t *Tally) Home() volume.NodeID { return t.home }

// Writers returns how many claims write.
func (t *Tally) Writers() int { return t.of(writes) }

// Readers returns how many claims are read-only.
func (t *Tally) Readers() int { return t.of(claimed) - t.of(writes) }
