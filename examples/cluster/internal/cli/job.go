package cli

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
)

func (a *app) jobCommand() *cobra.Command {
	return a.namespaceFlag(a.parent("job", "Retire a job's replicas, or grow their volumes", a.retireCommand(), a.growCommand()))
}

func groupFlag(c *cobra.Command) *string {
	return c.Flags().String("group", "", "only the replicas of this group")
}

func (a *app) retireCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "retire JOB", Short: "Stop replicas for good, and delete the volumes whose template said Reclaim",
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	group := groupFlag(c)
	from := c.Flags().Uint("from", 0, "only the replicas with this index or a higher one")
	c.RunE = func(c *cobra.Command, args []string) error {
		if c.Flags().Changed("group") && *group == "" { // as from a variable that is not set
			return errors.New("-group is empty: leave it out to retire every group")
		}
		return a.changeJob(c.Context(), args[0], "retire", query{"group": *group, "from": strconv.FormatUint(uint64(*from), 10)})
	}
	return c
}

func (a *app) growCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "grow JOB REQUEST SIZE", Short: "Grow all the volumes that a job's replicas own for one request, or none",
		Args: cobra.ExactArgs(3), ValidArgsFunction: cobra.NoFileCompletions,
	}
	group := groupFlag(c)
	maximum := c.Flags().String("max", "", "raise each volume's maximum to this `SIZE` too")
	override := overrideFlag(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		q := query{"group": *group, "request": args[1], "min": args[2], "max": *maximum, "policy-override": strconv.FormatBool(*override)}
		return a.changeJob(c.Context(), args[0], "grow", q)
	}
	return c
}

func (a *app) changeJob(ctx context.Context, job, verb string, q query) error {
	q["namespace"] = a.namespace
	q["job"] = job
	effects, err := call[api.Effects](ctx, a, http.MethodPost, "/v1/jobs/"+verb, q.values(), nil)
	if err != nil {
		return err
	}
	a.out.line("Job %s: %s accepted", job, verb)
	a.printEffects(effects)
	return nil
}

// printEffects writes to the error stream, since the output may be JSON.
func (a *app) printEffects(effects api.Effects) {
	a.warn(effects.Warnings)
	for _, key := range effects.Growing {
		a.err.line("Volume %s is to grow", key)
	}
	for _, key := range effects.Reclaimed {
		a.err.line(toBeDeleted, key)
	}
}
