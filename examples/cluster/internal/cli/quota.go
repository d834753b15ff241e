package cli

import (
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
)

func (a *app) quotaCommand() *cobra.Command {
	heading := row{"NAMESPACE", "VOLUMES", "LIMIT", "SNAPSHOTS", "BYTES", "LIMIT"}
	return a.namespaceFlag(a.parent("quota", "Limit a namespace's volumes and bytes",
		listing(a, "status", "Show what a namespace uses, and its limits", "/v1/quotas", heading, quotaRow),
		a.setQuotaCommand(),
	))
}

func quotaRow(q api.Quota) row {
	var volumes string
	if q.Volumes > 0 {
		volumes = strconv.Itoa(q.Volumes)
	}
	return row{q.Namespace, q.Used.Volumes, volumes, q.Used.Snapshots, sizeOrZero(q.Used.Bytes), size(q.Bytes)}
}

func (a *app) setQuotaCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "set [-volumes N] [-bytes SIZE]", Short: "Set a namespace's limits; one that you leave out stays",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	volumes := c.Flags().String("volumes", "", "at most `N` volumes; 0 is no limit")
	bytes := c.Flags().String("bytes", "", "at most this `SIZE` of volumes and snapshots, such as 500GiB; 0 is no limit")
	c.RunE = func(c *cobra.Command, _ []string) error {
		err := a.tell(c.Context(), http.MethodPost, "/v1/quotas", query{"namespace": a.namespace, "volumes": *volumes, "bytes": *bytes})
		if err != nil {
			return err
		}
		a.out.line("The quota is set")
		return nil
	}
	return c
}
