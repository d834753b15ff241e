package cli

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

func (a *app) runCommand() *cobra.Command {
	c := a.jsonFlag(&cobra.Command{Use: "run FILE", Short: "Place a group's replicas, or explain why not", Args: cobra.ExactArgs(1)})
	a.addressFlag(a.namespaceFlag(c))
	override := overrideFlag(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		file, err := readInput(args[0])
		if err != nil {
			return err
		}
		q := query{"file": args[0], "namespace": a.namespace, "policy-override": strconv.FormatBool(*override)}
		placed, err := call[api.Placed](c.Context(), a, http.MethodPost, "/v1/allocs", q.values(), file)
		if err != nil {
			return err
		}
		a.printEffects(placed.Effects)
		return a.showClaims(placed.Claims)
	}
	return c
}

func (a *app) showClaims(list []api.Claim) error {
	if a.json {
		return a.out.json(list)
	}
	return a.printClaims(list)
}

func (a *app) allocCommand() *cobra.Command {
	status := a.selecting("status", "List allocs' claims, and what they wait for", func(c *cobra.Command, selected url.Values) error {
		list, err := call[[]api.Claim](c.Context(), a, http.MethodGet, "/v1/allocs", selected, nil)
		if err != nil {
			return err
		}
		return a.showClaims(list)
	})
	return a.namespaceFlag(a.parent("alloc", "Inspect and end allocs, and tie their replicas to volumes",
		a.jsonFlag(status),
		a.endCommand("stop", "stopped", "Say that allocs have been told to stop; they keep their volumes"),
		a.endCommand("release", "released", "Say that allocs have exited, which frees their volumes"),
		a.endCommand("forget", "forgotten", "Give up on unmounting released allocs, whose plugin is gone for good"),
		a.pinsCommand(),
		a.pinCommand(),
		a.unpinCommand(),
		a.disownJobCommand(),
	))
}

// selecting returns a command that takes allocs by ID, job or node.
func (a *app) selecting(verb, short string, run func(*cobra.Command, url.Values) error) *cobra.Command {
	c := &cobra.Command{Use: verb + " [-job JOB] [-node NODE] [ID...]", Short: short, ValidArgsFunction: a.completeAlloc}
	job := c.Flags().String("job", "", "the allocs of this job")
	node := c.Flags().String("node", "", "the allocs on this node")
	stopped := c.Flags().Bool("stopped", false, "only those that have been stopped")
	c.RunE = func(c *cobra.Command, ids []string) error {
		selected := query{"namespace": a.namespace, "job": *job, "node": *node, "stopped": strconv.FormatBool(*stopped)}.values()
		selected["id"] = ids
		return run(c, selected)
	}
	return c
}

func (a *app) endCommand(verb, done, short string) *cobra.Command {
	return a.selecting(verb, short, func(c *cobra.Command, selected url.Values) error {
		ids, err := call[[]volume.AllocID](c.Context(), a, http.MethodPost, "/v1/allocs/"+verb, selected, nil)
		for _, id := range ids {
			a.out.line("Alloc %s is %s", id, done)
		}
		return err
	})
}
