package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/volume"
)

func (a *app) eventsCommand() *cobra.Command {
	c := a.jsonFlag(&cobra.Command{
		Use: "events", Short: "Print changes as they happen, until you interrupt it",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	})
	a.addressFlag(a.namespaceFlag(c))
	existing := c.Flags().Bool("existing", false, "begin with all that there is now")
	c.RunE = func(c *cobra.Command, _ []string) error {
		client, err := a.connect()
		if err != nil {
			return err
		}
		q := query{"namespace": a.namespace, "existing": strconv.FormatBool(*existing)}
		err = api.Stream(c.Context(), client, "/v1/events?"+q.values().Encode(), a.printEvent)
		if c.Context().Err() != nil {
			return nil
		}
		return err
	}
	return c
}

func (a *app) printEvent(event api.Event) error {
	if a.json {
		return a.out.jsonLine(event)
	}
	a.out.line("%d %s%s", event.Index, event.Change, subjectOf(event))
	return nil
}

func subjectOf(e api.Event) string {
	switch {
	case e.Node != nil && e.Node.Fenced:
		return fmt.Sprintf(" node %s: fenced", e.Node.ID)
	case e.Node != nil:
		return fmt.Sprintf(" node %s: %s", e.Node.ID, e.Node.Status)
	case e.Volume != nil:
		return fmt.Sprintf(" volume %s: %s", e.Volume.Spec.Key(), e.Volume.Status.State)
	case e.Alloc != nil:
		phases := make([]string, len(e.Alloc.Claims))
		for i, claim := range e.Alloc.Claims {
			phases[i] = fmt.Sprintf("%s on %s", claim.Phase, claim.Volume)
		}
		return fmt.Sprintf(" alloc %s of %s: %s", e.Alloc.ID, e.Alloc.Replica, joined(phases))
	case e.Pin != nil:
		return fmt.Sprintf(" pin of %s: %s", e.Pin.Replica, e.Pin.Volume)
	case e.Attachment != nil:
		return fmt.Sprintf(" attachment of %s on %s: at %s", e.Attachment.Volume, e.Attachment.Node, e.Attachment.At)
	case e.Snapshot != nil:
		return fmt.Sprintf(" snapshot %s: %s", e.Snapshot.Spec.Key(), e.Snapshot.Status.State)
	case e.Quota != nil:
		return " quota of " + e.Quota.Namespace
	case e.Cordon != nil:
		return fmt.Sprintf(" cordon of %s on %s", e.Cordon.Plugin, cmp.Or(e.Cordon.Node, "all nodes"))
	case e.Pool != nil:
		return fmt.Sprintf(" pool of %s for %s: %s free", e.Pool.Plugin, volume.Topology{e.Pool.Place}, sizeOrZero(e.Pool.FreeBytes))
	}
	return ""
}
