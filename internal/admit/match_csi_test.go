package admit

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

func TestWhenAControllerIsNeeded(t *testing.T) {
	for _, c := range []struct {
		hasController bool
		totals        fingerprint.Totals
		want          volume.Reason
	}{
		{false, fingerprint.Totals{Controllers: 1, Attaching: 1}, 0},
		{true, fingerprint.Totals{}, volume.ControllerUnavailable},
		{true, fingerprint.Totals{Controllers: 1}, 0},
		{true, fingerprint.Totals{Controllers: 1, Attaching: 1}, volume.ControllerUnavailable},
		{true, fingerprint.Totals{Controllers: 2, HealthyControllers: 1, Attaching: 1}, 0},
	} {
		report := fingerprint.CSINode{Healthy: true, HasController: c.hasController}
		must.EqOp(t, c.want, judgeService(report, volume.SingleNodeWriter, &c.totals), must.Sprintf("%+v", c))
	}
}
