package admit

import (
	"fmt"
	"math"
	"strings"

	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// allowance is what a namespace's quota has left, which may be negative.
type allowance struct {
	volumes int
	bytes   int64
}

var unlimited = allowance{math.MaxInt, math.MaxInt64}

func allowanceOf(s *state.State, namespace string) allowance {
	left, quota := unlimited, s.Quota(namespace)
	if quota == nil {
		return left
	}
	used := s.Consumption(namespace)
	if quota.Volumes > 0 {
		left.volumes = quota.Volumes - used.Volumes
	}
	if quota.Bytes > 0 {
		left.bytes = quota.Bytes - used.Bytes
	}
	return left
}

// covers reports whether more can be added. Adding nothing to a count passes even if that is past its limit.
func (a allowance) covers(volumes int, bytes int64) bool {
	return (volumes <= 0 || volumes <= a.volumes) && (bytes <= 0 || bytes <= a.bytes)
}

// RequireQuota refuses to add volumes or bytes past the quota of the key's namespace.
func RequireQuota(s *state.State, key volume.Key, volumes int, bytes int64) error {
	if allowanceOf(s, key.Namespace).covers(volumes, bytes) {
		return nil
	}
	return Refuse(volume.OverQuota, key, describeQuota(s, key.Namespace))
}

func describeQuota(s *state.State, namespace string) string {
	quota, used := s.Quota(namespace), s.Consumption(namespace)
	var limits []string
	if quota.Volumes > 0 {
		limits = append(limits, fmt.Sprintf("%d of its %d volumes", used.Volumes, quota.Volumes))
	}
	if quota.Bytes > 0 {
		limits = append(limits, fmt.Sprintf("%d of its %d bytes", used.Bytes, quota.Bytes))
	}
	return fmt.Sprintf("namespace %s has used %s: raise its quota, or delete something", namespace, strings.Join(limits, " and "))
}

// siftQuota drops the nodes on which a request's new volume would be past the quota.
func (m *Matcher) siftQuota(n *need, s *sieve) {
	if m.allowance != unlimited {
		s.dropEach(s.left, volume.OverQuota, func(nodeIndex int) bool { return m.overQuota(n, nodeIndex) })
	}
}

// overQuota reports whether the volume that a request makes on a node, after those of the earlier
// requests, would be past the quota.
func (m *Matcher) overQuota(n *need, nodeIndex int) bool {
	volumes, bytes := 1, n.newBytes
	for i := range n.position {
		if earlier := &m.needs[i]; m.createsOn(earlier, nodeIndex) {
			volumes++
			bytes = addBytes(bytes, earlier.newBytes)
		}
	}
	if n.newBytes == 0 {
		bytes = 0
	}
	return !m.allowance.covers(volumes, bytes)
}

// addBytes adds two sizes, and stops at the greatest int64.
func addBytes(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
