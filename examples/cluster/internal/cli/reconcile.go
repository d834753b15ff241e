package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume/csiplugin"
)

func (a *app) reconcileCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "reconcile PLUGIN", Short: "Compare the cluster's records with what a CSI plugin lists; this changes nothing",
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		found, err := get[csiplugin.Differences](c.Context(), a, "/v1/plugin/"+api.Segment(args[0])+"/differences", nil)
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
	rows := []row{{"FINDING", "DISK", "VOLUME", "NODE", "DETAIL"}}
	for _, disk := range found.Leaked {
		rows = append(rows, row{"leaked", disk.ExternalID, "", disk.Node, "it carries this cluster's name, and has no record"})
	}
	for _, disk := range found.Unattributed {
		rows = append(rows, row{"unattributed", disk.ExternalID, "", disk.Node, "it has no record, and may be anyone's"})
	}
	for _, record := range found.Gone {
		rows = append(rows, row{"gone", record.ExternalID, record.Volume, "", record.Message})
	}
	for _, record := range found.Unconfirmed {
		rows = append(rows, row{"unconfirmed", record.ExternalID, record.Volume, "", record.Message})
	}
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
