package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// choiceFlag adds a flag whose values complete.
func choiceFlag[T fmt.Stringer](c *cobra.Command, name, usage string, choices ...T) *string {
	value := c.Flags().String(name, "", usage+": "+joined(choices))
	cobra.CheckErr(c.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(texts(choices), cobra.ShellCompDirectiveNoFileComp)))
	return value
}

// suggest asks the server for IDs. It offers nothing after an error, and never keeps the shell waiting long.
func suggest[Reply any](c *cobra.Command, a *app, path string, q query, prefix string, ids func(Reply) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(c.Context(), 2*time.Second)
	defer cancel()
	reply, _ := get[Reply](ctx, a, path, q)
	offered := slices.DeleteFunc(ids(reply), func(id string) bool { return !strings.HasPrefix(id, prefix) || plain(id) != id })
	return slices.Compact(offered), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeVolume(c *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	q := query{"namespace": a.namespace, "prefix": prefix, "limit": "1000"}
	if kind := c.Flag("type"); kind != nil {
		q["type"] = kind.Value.String()
	}
	return suggest(c, a, "/v1/volumes", q, prefix, func(page api.Page) (ids []string) {
		for _, v := range page.Volumes {
			ids = append(ids, v.Spec.ID)
		}
		return ids
	})
}

func (a *app) completeSnapshot(c *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return suggest(c, a, "/v1/snapshots", query{"namespace": a.namespace}, prefix, func(list []volume.Snapshot) (ids []string) {
		for _, snapshot := range list {
			ids = append(ids, snapshot.Spec.ID)
		}
		return ids
	})
}

func (a *app) completeAlloc(c *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return suggest(c, a, "/v1/allocs", query{"namespace": a.namespace}, prefix, func(list []api.Claim) (ids []string) {
		for _, claim := range list {
			ids = append(ids, string(claim.Alloc))
		}
		return ids
	})
}

func (a *app) completeNode(c *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return suggest(c, a, "/v1/nodes", nil, prefix, func(nodes []statestore.NodeInfo) (ids []string) {
		for _, n := range nodes {
			ids = append(ids, string(n.ID))
		}
		return ids
	})
}
