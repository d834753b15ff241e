package gauges_test

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/gauges"
)

func TestSamplesAreGroupedAndEscaped(t *testing.T) {
	var page gauges.Page
	first := page.Gauge("first", "One.", "a", "b")
	second := page.Gauge("second", "Two.")
	first.Set(1, "é", "")
	second.Set(-2)
	first.Set(1<<62, "\"} 9\nforged", `\`)
	must.EqOp(t, `# HELP first One.
# TYPE first gauge
first{a="é",b=""} 1
first{a="\"} 9\nforged",b="\\"} 4611686018427387904
# HELP second Two.
# TYPE second gauge
second -2
`, string(page.Bytes()))
}
