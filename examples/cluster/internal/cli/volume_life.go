package cli

import (
	"context"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/berth/berth/volume"
)

const toBeDeleted = "Volume %s is to be deleted once it is idle"

func (a *app) pauseCommand() *cobra.Command {
	return a.onVolume("pause ID", "Have a volume take no new claim; those that it has go on", 1, func(ctx context.Context, t target, _ []string) error {
		return a.change(ctx, t, "pause", t.query())
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.onVolume("resume ID", "Lift a volume's pause, or else its deletion when idle", 1, func(ctx context.Context, t target, _ []string) error {
		err := a.change(ctx, t, "resume", t.query())
		if err != nil {
			return err
		}
		v, err := a.readVolume(ctx, t.key)
		if v.Status.DeleteWhenIdle {
			a.out.line(toBeDeleted+": resume it again to keep it", t.key)
		}
		return err
	})
}

// labelling makes c a command that takes an ID, and the labels to set and remove.
func labelling(c *cobra.Command, edit func(ctx context.Context, id string, edits url.Values) error) *cobra.Command {
	c.Use = "label ID [KEY=VALUE...] [-remove KEY]"
	c.Args = cobra.MinimumNArgs(1)
	remove := c.Flags().StringArray("remove", nil, "remove the label with this `KEY`; may be repeated")
	c.RunE = func(c *cobra.Command, args []string) error {
		return edit(c.Context(), args[0], url.Values{"set": args[1:], "remove": *remove})
	}
	return c
}

func (a *app) labelVolumeCommand() *cobra.Command {
	c := &cobra.Command{Short: "Set or remove some of a volume's labels", ValidArgsFunction: a.completeVolume}
	return labelling(c, func(ctx context.Context, id string, edits url.Values) error {
		_, err := a.editVolume(ctx, id, "label", edits)
		return err
	})
}

func (a *app) modifyCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "modify ID KEY=VALUE...", Short: "Have a CSI plugin change some of a volume's mutable parameters",
		Args: cobra.MinimumNArgs(2), ValidArgsFunction: a.completeVolume,
	}
	follow := a.followFlags(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		key, err := a.editVolume(c.Context(), args[0], "modify", url.Values{"set": args[1:]})
		if err != nil {
			return err
		}
		return follow.until(c.Context(), key, volume.Ready)
	}
	return c
}

func (a *app) editVolume(ctx context.Context, id, verb string, edits url.Values) (volume.Key, error) {
	t, err := a.readTarget(ctx, id)
	if err != nil {
		return t.key, err
	}
	_, err = call[struct{}](ctx, a, http.MethodPost, "/v1/volumes/"+verb, t.query().with(edits), nil)
	if err != nil {
		return t.key, err
	}
	a.out.line("Volume %s: %s accepted", t.key, verb)
	return t.key, nil
}
