package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/volume"
)

func (a *app) usageCommand() *cobra.Command {
	c := a.jsonFlag(&cobra.Command{
		Use: "usage ID | -static-on NODE NAME", Short: "Have a volume's node measure how full it is",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeVolume,
	})
	staticOn := staticOnFlag(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		q, err := a.volumeQuery(c.Context(), args[0], *staticOn)
		if err != nil {
			return err
		}
		usage, err := get[volume.Usage](c.Context(), a, "/v1/volumes/usage", q)
		if err != nil {
			return err
		}
		return a.printUsage(usage)
	}
	return c
}

func (a *app) printUsage(usage volume.Usage) error {
	if a.json {
		return a.out.json(usage)
	}
	err := a.out.table([]row{
		{"RESOURCE", "USED", "FREE", "TOTAL"},
		gaugeRow("bytes", usage.Bytes, sizeOrZero),
		gaugeRow("inodes", usage.Inodes, func(n int64) string { return strconv.FormatInt(n, 10) }),
	})
	if usage.Shared {
		a.out.line("The volume shares a file system, and FREE and TOTAL are those of the whole.")
	}
	return err
}

// gaugeRow leaves out what the node could not say, which would otherwise read as empty or as full.
func gaugeRow(resource string, gauge volume.Gauge, format func(int64) string) row {
	switch gauge {
	case volume.Gauge{}:
		return row{resource, "", "", ""}
	case volume.Gauge{Total: gauge.Total}:
		return row{resource, "", "", format(gauge.Total)}
	}
	return row{resource, format(gauge.Used), format(gauge.Free), format(gauge.Total)}
}
