package admit

import (
	"cmp"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
)

// ReportProblem says why a host volume's node has no good report of it, or returns "".
func ReportProblem(s *state.State, row *state.VolumeRow) string {
	node := s.Node(row.Spec.Node)
	if !node.Known() {
		return "its node is not known"
	}
	if !node.Up() {
		return "its node is down"
	}
	report := node.Reports().HostVolumes[row.Spec.Name]
	if !report.IsOf(&row.Volume) {
		return cmp.Or(problemUnderAnotherName(s, row), NotReported)
	}
	if report.Problem != "" {
		return statedProblem(report.Problem)
	}
	onRecord := state.CleanPath(report.Path) == state.CleanPath(row.Status.Path)
	adopted := report.Path == row.Status.Path || onRecord && s.Has(rules.OneDirectory)
	if row.OwesAdopt() && !adopted {
		return NotReported // the report is of a copy that was left behind
	}
	rivals := rivalUses{dynamicReports: !onRecord, staticReports: !onRecord || !row.WasReady}
	if problem := pathProblem(s, &row.Spec, report.Path, rivals); problem != "" {
		return problem + ": move one of them"
	}
	return ""
}

// DataInDoubt reports whether a host volume's node, up or not, has cast doubt on its data. It has if it
// states a problem. A node that has told this incarnation from any other knows what it has, so it also
// has if it stops reporting the volume.
func DataInDoubt(s *state.State, row *state.VolumeRow) bool {
	node := s.Node(row.Spec.Node)
	report := node.Reports().HostVolumes[row.Spec.Name]
	if report.IsOf(&row.Volume) {
		return report.Problem != ""
	}
	return row.Identified && node.Known() || problemUnderAnotherName(s, row) != ""
}

// NotReported is the problem of a volume of which its node says nothing.
const NotReported = "its node does not report it: if the node has lost its record, recover the volume"

func problemUnderAnotherName(s *state.State, row *state.VolumeRow) string {
	for report := range s.UnmatchedWithID(row.Spec.ID) {
		if !report.IsOrphan && report.Problem != "" {
			return statedProblem(report.Problem)
		}
	}
	return ""
}

func statedProblem(problem string) string { return "its node says: " + check.Message(problem) }
