// Package cli is the command line.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/trust"
)

// callTimeout is longer than any server takes to give up.
const callTimeout = time.Minute

// app holds the flags that commands share, and their output.
type app struct {
	dataDir, address, tokenFile string
	namespace                   string
	json                        bool
	out, err                    printer
	client                      *api.Client // made on first use
}

// Main runs a command line, and returns its exit status.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{out: printer{stdout}, err: printer{stderr}}
	root := &cobra.Command{
		Use:   "cluster",
		Short: "A small orchestrator of volumes and claims, on berth and Raft",

		SilenceErrors: true, SilenceUsage: true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.dataDir, "data-dir", os.Getenv("BERTH_DATA_DIR"), "a server's data directory (default $BERTH_DATA_DIR, or ~/.berth-cluster)")
	flags.StringVar(&a.tokenFile, "token-file", os.Getenv("BERTH_TOKEN_FILE"), "the token's file (default $BERTH_TOKEN_FILE, or the data directory's)")
	root.AddCommand(a.devCommand(), a.serverCommand())
	root.AddCommand(a.volumeCommand(), a.runCommand(), a.allocCommand(), a.nodeCommand(), a.orphanCommand(), a.reconcileCommand())
	root.AddCommand(a.snapshotCommand(), a.jobCommand(), a.pluginCommand(), a.quotaCommand(), a.stuckCommand(), a.eventsCommand())
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetArgs(withTwoDashes(root, args))
	err := root.ExecuteContext(ctx)
	if err != nil {
		a.err.problem(err)
		return 1
	}
	return 0
}

// parent returns a command that only holds others, which call a server.
func (a *app) parent(name, short string, children ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	a.addressFlag(c)
	c.AddCommand(children...)
	return c
}

func (a *app) addressFlag(c *cobra.Command) {
	c.PersistentFlags().StringVar(&a.address, "address", os.Getenv("BERTH_ADDRESS"), "any server's URL (default $BERTH_ADDRESS, or the data directory's)")
}

func (a *app) namespaceFlag(c *cobra.Command) *cobra.Command {
	c.PersistentFlags().StringVar(&a.namespace, "namespace", "", "the namespace, unless a file names its own; * lists all")
	return c
}

func (a *app) jsonFlag(c *cobra.Command) *cobra.Command {
	c.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return c
}

func (a *app) dir() (string, error) {
	if a.dataDir != "" {
		return a.dataDir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("give -data-dir: %w", err)
	}
	return filepath.Join(home, ".berth-cluster"), nil
}

// connect finds a server by the flags, or else by the files that one left in its data directory.
func (a *app) connect() (*api.Client, error) {
	dir, err := a.dir()
	if err != nil && (a.address == "" || a.tokenFile == "") {
		return nil, err
	}
	address := a.address
	if address == "" {
		data, err := os.ReadFile(filepath.Join(dir, api.AddressFile))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf(`no server has run in %s: start "cluster dev", or give -data-dir, or -address and -token-file`, dir)
		} else if err != nil {
			return nil, err
		}
		address = strings.TrimSpace(string(data))
	}
	token, err := trust.ReadToken(cmp.Or(a.tokenFile, filepath.Join(dir, api.TokenFile)))
	if err != nil {
		return nil, fmt.Errorf("reading the token: %w", err)
	}
	return api.NewClient(address, token)
}

// query is a request's parameters. Those that are empty are left out.
type query map[string]string

func (q query) values() url.Values {
	values := url.Values{}
	for name, value := range q {
		if value != "" {
			values.Set(name, value)
		}
	}
	return values
}

// with adds parameters that may repeat.
func (q query) with(more url.Values) url.Values {
	values := q.values()
	maps.Copy(values, more)
	return values
}

func call[Reply any](ctx context.Context, a *app, method, path string, parameters url.Values, body []byte) (reply Reply, err error) {
	if a.client == nil {
		a.client, err = a.connect()
		if err != nil {
			return reply, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return api.Call[Reply](ctx, a.client, method, path+"?"+parameters.Encode(), body)
}

func get[Reply any](ctx context.Context, a *app, path string, q query) (Reply, error) {
	return call[Reply](ctx, a, http.MethodGet, path, q.values(), nil)
}

// tell makes a call whose answer says no more than that it was accepted.
func (a *app) tell(ctx context.Context, method, path string, q query) error {
	_, err := call[struct{}](ctx, a, method, path, q.values(), nil)
	return err
}
