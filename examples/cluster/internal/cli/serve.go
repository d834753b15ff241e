package cli

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/node"
	"github.com/berth/berth/examples/cluster/internal/server"
	"github.com/berth/berth/volume"
)

func (a *app) devCommand() *cobra.Command {
	c := &cobra.Command{Use: "dev", Short: "Start a single server and node, with no set-up"}
	return a.serving(c, func(config *server.Config) error {
		config.ID = "dev"
		config.ElectionTimeout = 50 * time.Millisecond
		config.Peers = []server.Peer{{ID: config.ID, Address: "127.0.0.1:0"}}
		return nil
	})
}

func (a *app) serverCommand() *cobra.Command {
	c := &cobra.Command{Use: "server -id ID -peers ID=HOST:PORT,...", Short: "Start one of several servers, which is also a node"}
	id := c.Flags().String("id", "", "this server's ID among the peers")
	peers := c.Flags().StringSlice("peers", nil, "every server's `ID=HOST:PORT`, the same on all; the first makes the token")
	bind := c.Flags().String("bind", "", "where the peer port listens (default its address among the peers)")
	timeout := c.Flags().Duration("election-timeout", time.Second, "how long a leader may be silent")
	return a.serving(c, func(config *server.Config) error {
		config.ID = volume.NodeID(*id)
		config.Bind = *bind
		config.ElectionTimeout = *timeout
		for _, text := range *peers {
			peer, err := server.ParsePeer(text)
			if err != nil {
				return err
			}
			config.Peers = append(config.Peers, peer)
		}
		return nil
	})
}

// serving makes c run a server, with the flags that dev and server share.
func (a *app) serving(c *cobra.Command, complete func(*server.Config) error) *cobra.Command {
	config := server.Config{Log: slog.New(slog.NewTextHandler(a.err.w, nil))}
	flags := c.Flags()
	flags.StringVar(&config.HTTP, "http", "127.0.0.1:7646", "the loopback address of the API")
	flags.StringVar(&config.Pool, "pool", "", "the node's pool")
	flags.StringVar(&config.PluginDir, "plugin-dir", "", "the directory of host volume plugins")
	flags.StringVar(&config.VolumesDir, "volumes-dir", "", "where host volumes are made (default in the data directory)")
	flags.Uint64Var(&config.SnapshotEvery, "snapshot-every", 8192, "log entries between snapshots")
	flags.BoolVar(&config.Verbose, "verbose", false, "log Raft's elections and snapshots")
	flags.StringToStringVar(&config.Static, "static", nil, "a static volume's `NAME=PATH`; may be repeated")
	csiSockets := csiFlags(c)
	c.Args = cobra.NoArgs
	c.ValidArgsFunction = cobra.NoFileCompletions
	c.RunE = func(c *cobra.Command, _ []string) (err error) {
		config.TokenFile = a.tokenFile
		config.CSI = csiSockets()
		config.DataDir, err = a.dir()
		if err != nil {
			return err
		}
		err = complete(&config)
		if err != nil {
			return err
		}
		return server.Run(c.Context(), config)
	}
	return c
}

// csiFlags adds the flags for CSI plugins, and returns a function that reads them once they are parsed.
func csiFlags(c *cobra.Command) func() map[volume.PluginID]node.CSISockets {
	flags := c.Flags()
	combined := flags.StringToString("csi", nil, "a CSI plugin's `ID=SOCKET` for its node, and its controller if it advertises one; may be repeated")
	nodes := flags.StringToString("csi-node", nil, "a CSI plugin's `ID=SOCKET` for its node service alone; may be repeated")
	controllers := flags.StringToString("csi-controller", nil, "a CSI plugin's `ID=SOCKET` for its controller alone; may be repeated")
	uncontrolled := flags.StringSlice("csi-no-controller", nil, "the `ID` of a CSI plugin of which no machine runs a controller; may be repeated")
	unmeasured := flags.StringSlice("csi-no-capacity", nil, "the `ID` of a CSI plugin that is not to be asked how much room it has; may be repeated")
	return func() map[volume.PluginID]node.CSISockets {
		ids := slices.Concat(*uncontrolled, *unmeasured)
		for _, sockets := range []map[string]string{*combined, *nodes, *controllers} {
			ids = slices.AppendSeq(ids, maps.Keys(sockets))
		}
		plugins := map[volume.PluginID]node.CSISockets{}
		for _, id := range ids {
			plugins[volume.PluginID(id)] = node.CSISockets{
				Combined:     (*combined)[id],
				Node:         (*nodes)[id],
				Controller:   (*controllers)[id],
				NoController: slices.Contains(*uncontrolled, id),
				NoCapacity:   slices.Contains(*unmeasured, id),
			}
		}
		return plugins
	}
}
