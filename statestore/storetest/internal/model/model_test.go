package model_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

var (
	commandsFlag = flag.Int("model.commands", 2_000, "run at least this many commands against the model")
	seedFlag     = flag.Uint64("model.seed", 1, "the seed of the first round of histories")
)

// patience is how many commands a short run may go on for, to reach what it has not.
const patience = 30_000

// TestStoreAgreesWithModel runs rounds of histories until it has run enough commands, and reached
// every reason, phase, state, step and command. A difference is shrunk, and printed with the commands
// that led to it.
func TestStoreAgreesWithModel(t *testing.T) {
	reached := counts{}
	enough := func() bool {
		run := reached[commandsRun]
		return run >= *commandsFlag && (run >= patience || len(reached.missing()) == 0)
	}
	seed := *seedFlag
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%d commands were run; to start at the last round: -model.seed=%d", reached[commandsRun], seed)
		}
	})
	for ; !enough(); seed++ {
		// Within a round rapid counts up from its seed, so rounds are set far apart.
		for name, value := range map[string]string{
			"rapid.seed": strconv.FormatUint(seed<<16, 10), "rapid.checks": "5", "rapid.steps": "150", "rapid.nofailfile": "true",
		} {
			must.NoError(t, flag.Set(name, value))
		}
		rapid.Check(quiet{t}, func(t *rapid.T) { runHistory(t, reached) })
	}
	t.Log(reached)
	must.SliceEmpty(t, reached.missing(), must.Sprint("never reached"))
}

// quiet drops the line that rapid logs for each round that passes, and those for each draw.
type quiet struct{ *testing.T }

func (q quiet) Logf(format string, args ...any) {
	if !strings.HasPrefix(format, "[rapid] OK") && !strings.HasPrefix(format, "[rapid] draw") {
		q.T.Logf(format, args...)
	}
}

// counts says how often each thing was reached.
type counts map[string]int

const commandsRun = "commands"

func (c counts) add(group string, what any) { c[group+" "+fmt.Sprint(what)]++ }

func (c counts) String() string {
	var lines strings.Builder
	for _, what := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(&lines, "\n%9d %s", c[what], what)
	}
	return lines.String()
}

func (c counts) missing() []string {
	wanted := slices.Concat(
		span("reason", volume.Invalid, volume.OverQuota),
		span("phase", claims.Waiting, claims.Releasing),
		span("mount", claims.Unmanaged, claims.Undoing),
		span("state", volume.Pending, volume.Deleting),
		span("completed", claims.Create, claims.DeleteSnapshot),
		span("snapshot", volume.SnapshotPending, volume.SnapshotDeleting),
	)
	for name := range strings.FieldsSeq(`PutNode SetNodeStatus RemoveNode FenceNode UnfenceNode CreateVolume RegisterVolume
		UpdateVolume SetTopology MoveVolume DeleteVolume DeregisterVolume Place Import Stop Release Forget Mount Pin Unpin
		UnpinJob DismissOrphan Disown DisownJob RecoverVolume Remount CompleteStep FailStep RetryStep PauseVolume ResumeVolume Retire
		GrowJob SetClock Cordon Uncordon SetQuota ReportPool RemovePool TakeSnapshot RegisterSnapshot UpdateSnapshot
		DeleteSnapshot DeregisterSnapshot`) {
		wanted = append(wanted, "committed "+name)
	}
	for name := range strings.FieldsSeq("batch refused-batch skipped-index restart rollback plan submission accepted-loss") {
		wanted = append(wanted, "event "+name)
	}
	return slices.DeleteFunc(wanted, func(what string) bool { return c[what] > 0 })
}

func span[E ~uint8](group string, first, last E) (names []string) {
	for value := first; value <= last; value++ {
		names = append(names, fmt.Sprint(group, " ", value))
	}
	return names
}
