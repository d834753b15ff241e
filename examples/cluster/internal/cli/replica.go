package cli

import (
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/berth/berth/claims"
)

func (a *app) pinsCommand() *cobra.Command {
	c := a.jsonFlag(&cobra.Command{
		Use: "pins [-job JOB]", Short: "List the volumes that sticky replicas are pinned to",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	})
	job := c.Flags().String("job", "", "the pins of this job")
	c.RunE = func(c *cobra.Command, _ []string) error {
		pins, err := get[[]claims.Pin](c.Context(), a, "/v1/pins", query{"namespace": a.namespace, "job": *job})
		if err != nil {
			return err
		}
		if a.json {
			return a.out.json(pins)
		}
		rows := []row{{"NAMESPACE", "REPLICA", "REQUEST", "VOLUME"}}
		for _, pin := range pins {
			rows = append(rows, row{pin.Replica.Namespace, pin.Replica, pin.Request, pin.Volume})
		}
		return a.out.table(rows)
	}
	return c
}

func (a *app) pinCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "pin REPLICA REQUEST VOLUME", Short: "Tie a replica, such as db.main[0], to a host volume, and make it the owner",
		Args: cobra.ExactArgs(3), ValidArgsFunction: cobra.NoFileCompletions,
	}
	staticOn := staticOnFlag(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		q, err := a.volumeQuery(c.Context(), args[2], *staticOn)
		if err != nil {
			return err
		}
		q["replica"] = args[0]
		q["request"] = args[1]
		err = a.tell(c.Context(), http.MethodPost, "/v1/pins", q)
		if err != nil {
			return err
		}
		a.out.line("Replica %s is pinned to %s", args[0], args[2])
		return nil
	}
	return c
}

func (a *app) unpinCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "unpin JOB | -replica REPLICA", Short: "Let sticky replicas start on other volumes; they still own their old ones",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	replica := c.Flags().String("replica", "", "only this replica, such as db.main[0]")
	c.RunE = func(c *cobra.Command, args []string) error {
		if (len(args) == 0) == (*replica == "") {
			return errors.New("give a job or -replica, and not both")
		}
		q := query{"namespace": a.namespace, "replica": *replica}
		subject := "Replica " + *replica
		if len(args) > 0 {
			q["job"] = args[0]
			subject = "Job " + args[0]
		}
		err := a.tell(c.Context(), http.MethodDelete, "/v1/pins", q)
		if err != nil {
			return err
		}
		a.out.line("%s has no pins", subject)
		return nil
	}
	return c
}

func (a *app) disownJobCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "disown JOB", Short: "Let other replicas start on the data of every volume that a job owns",
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		err := a.tell(c.Context(), http.MethodPost, "/v1/jobs/disown", query{"namespace": a.namespace, "job": args[0]})
		if err != nil {
			return err
		}
		a.out.line("Job %s owns no volumes", args[0])
		return nil
	}
	return c
}
