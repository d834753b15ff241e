package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/volume/csiplugin"
)

func (a *app) reconcileCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "reconcile PLUGIN", Short: "Compare the cluster's records with what a CSI plugin lists; this changes nothing",
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		found, err := get[csiplugin.Differences](c.Context(), a, pluginPath(args[0])+"/differences", nil)
		if err != nil {
			return err
		}
		err = a.printDifferences(found)
		if err == nil && len(found.Unreached) > 0 {
			first := found.Unreached[0]
			return fmt.Errorf("the comparison is incomplete, since the controller on %s gave no listing: %s", first.Node, first.Message)
		}
		return err
	}
	a.addressFlag(c)
	return a.jsonFlag(c)
}

func (a *app) printDifferences(found csiplugin.Differences) error {
	if a.json {
		return a.out.json(found)
	}
	rows := []row{{"FINDING", "EXTERNAL ID", "RECORD", "NODE", "DETAIL"}}
	addDisks := func(finding string, disks []csiplugin.Disk, detail string) {
		for _, disk := range disks {
			rows = append(rows, row{finding, disk.ExternalID, "", disk.Node, detail})
		}
	}
	addRecords := func(finding string, records []csiplugin.Record) {
		for _, record := range records {
			rows = append(rows, row{finding, record.ExternalID, record.Volume, "", record.Message})
		}
	}
	const ours = "it carries this cluster's name, and has no record"
	const anyones = "it has no record, and may be anyone's"
	addDisks("leaked", found.Leaked, ours)
	addDisks("unattributed", found.Unattributed, anyones)
	addRecords("gone", found.Gone)
	addRecords("unconfirmed", found.Unconfirmed)
	addDisks("leaked-snapshot", found.LeakedSnapshots, ours)
	addDisks("unattributed-snapshot", found.UnattributedSnapshots, anyones)
	addRecords("gone-snapshot", found.GoneSnapshots)
	addRecords("unconfirmed-snapshot", found.UnconfirmedSnapshots)
	for _, at := range found.UnknownAttachments {
		rows = append(rows, row{"unknown-attachment", at.ExternalID, at.Volume, at.Node, "only the plugin has it attached to " + at.ExternalNodeID})
	}
	for _, at := range found.LostAttachments {
		rows = append(rows, row{"lost-attachment", at.ExternalID, at.Volume, at.Node, "only the cluster has it attached to " + at.ExternalNodeID})
	}
	for _, controller := range found.Unreached {
		rows = append(rows, row{"unreached", "", "", controller.Node, controller.Message})
	}
	if len(rows) == 1 {
		a.out.line("No differences")
		return nil
	}
	return a.out.table(rows)
}
