package cli

import (
	"cmp"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
)

func (a *app) pluginCommand() *cobra.Command {
	return a.parent("plugin", "Cordon plugins, and inspect their storage pools",
		a.cordonCommand("cordon", "is cordoned", "Have a plugin make no new volume; those that it has go on"),
		a.cordonCommand("uncordon", "is no longer cordoned", "Lift a cordon"),
		listing(a, "cordons", "List the cordons", "/v1/cordons", row{"PLUGIN", "NODE"}, cordonRow),
		listing(a, "pools", "List the room that CSI plugins have reported", "/v1/pools",
			row{"PLUGIN", "PLACE", "PARAMETERS", "FREE", "RESERVED", "LARGEST VOLUME", "TOO SMALL FOR"}, poolRow),
		a.refreshPoolsCommand(),
	)
}

func pluginPath(id string) string { return "/v1/plugin/" + api.Segment(id) }

func (a *app) cordonCommand(verb, done, short string) *cobra.Command {
	c := &cobra.Command{Use: verb + " PLUGIN [-node NODE]", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions}
	node := c.Flags().String("node", "", "only on this node")
	c.RunE = func(c *cobra.Command, args []string) error {
		err := a.tell(c.Context(), http.MethodPost, pluginPath(args[0])+"/"+verb, query{"node": *node})
		if err != nil {
			return err
		}
		if *node == "" {
			a.out.line("Plugin %s %s", args[0], done)
		} else {
			a.out.line("Plugin %s %s on node %s", args[0], done, *node)
		}
		return nil
	}
	return c
}

func (a *app) refreshPoolsCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "refresh PLUGIN", Short: "Ask a CSI plugin now how much room it has",
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		err := a.tell(c.Context(), http.MethodPost, pluginPath(args[0])+"/refresh", nil)
		if err != nil {
			return err
		}
		a.out.line("Plugin %s has reported its pools", args[0])
		return nil
	}
	return c
}

func cordonRow(cordon statestore.Cordon) row { return row{cordon.Plugin, cmp.Or(cordon.Node, "(all)")} }

func poolRow(p statestore.PoolInfo) row {
	return row{p.Plugin, pairs(p.Place), pairs(p.Parameters), sizeOrZero(p.FreeBytes), sizeOrZero(p.Reserved), size(p.LargestVolume), size(p.TooSmallFor)}
}
