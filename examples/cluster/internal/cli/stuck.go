package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
)

func (a *app) stuckCommand() *cobra.Command {
	c := a.jsonFlag(&cobra.Command{
		Use: "stuck [-for DURATION]", Short: "List the claims and steps that should have moved on by now",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	})
	a.addressFlag(a.namespaceFlag(c))
	age := c.Flags().Duration("for", api.DefaultStuckFor, "how long they must have been as they are")
	c.RunE = func(c *cobra.Command, _ []string) error {
		stuck, err := get[api.Stuck](c.Context(), a, "/v1/stuck", query{"namespace": a.namespace, "for": age.String()})
		if err != nil {
			return err
		}
		return a.printStuck(stuck)
	}
	return c
}

func (a *app) printStuck(stuck api.Stuck) error {
	if a.json {
		return a.out.json(stuck)
	}
	rows := []row{{"SINCE", "SUBJECT", "STUCK AT"}}
	for _, c := range stuck.Claims {
		at := fmt.Sprintf("%s on %s", c.Phase, c.Volume)
		if len(c.WaitsFor) > 0 {
			at += ": " + joined(c.WaitsFor)
		}
		rows = append(rows, row{c.SinceTime, fmt.Sprintf("alloc %s of %s", c.Alloc, c.Replica), at})
	}
	for _, step := range stuck.Steps {
		rows = append(rows, row{step.DueSince, subjectKind(step) + " " + step.Subject.String(), dueStep(step)})
	}
	if len(rows) == 1 {
		a.out.line("Nothing is stuck")
		return nil
	}
	return a.out.table(rows)
}
