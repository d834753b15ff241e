package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/specfile"
)

func (a *app) volumeCommand() *cobra.Command {
	return a.namespaceFlag(a.parent("volume", "Create, inspect, repair and delete volumes",
		a.initCommand(),
		a.submitCommand(placement.Create, "Have a plugin make a volume, or update the one with the file's id"),
		a.submitCommand(placement.Register, "Add a volume that exists, or update the one with the file's id"),
		a.statusCommand(),
		a.usageCommand(),
		a.labelVolumeCommand(),
		a.modifyCommand(),
		a.pauseCommand(),
		a.resumeCommand(),
		a.deleteCommand(),
		a.deregisterCommand(),
		a.moveCommand(),
		a.recoverCommand(),
		a.retryCommand(),
		a.disownVolumeCommand(),
	))
}

func (a *app) initCommand() *cobra.Command {
	c := &cobra.Command{Use: "init -type host|csi [FILE]", Short: "Write a starter specification", Args: cobra.MaximumNArgs(1)}
	kindName := choiceFlag(c, "type", "the kind of volume", volume.Host, volume.CSI)
	c.RunE = func(_ *cobra.Command, args []string) error {
		var kind volume.Kind
		if *kindName == "" || kind.UnmarshalText([]byte(*kindName)) != nil {
			return errors.New("give -type host or -type csi")
		}
		starter, err := specfile.Starter(kind)
		if err != nil {
			return err
		}
		name := cmp.Or(append(args, "volume-"+*kindName+".hcl")...)
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) // it may come to hold secrets
		if err != nil {
			return err
		}
		_, err = file.Write(starter)
		err = errors.Join(err, file.Close())
		if err != nil {
			return err
		}
		a.out.line("Wrote %s", name)
		return nil
	}
	return c
}

// readInput reads a file to send. It is sent as it is, since JSON would redact its secrets.
func readInput(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, specfile.MaxSize+1))
	if len(data) > specfile.MaxSize {
		err = fmt.Errorf("%s is over %d bytes", name, specfile.MaxSize)
	}
	return data, errors.Join(err, file.Close())
}

func overrideFlag(c *cobra.Command) *bool {
	return c.Flags().Bool("policy-override", false, "let soft-mandatory findings pass")
}

func (a *app) warn(findings []placement.Finding) {
	for _, finding := range findings {
		a.err.line("Warning: %s", finding)
	}
}

func (a *app) submitCommand(action placement.Action, short string) *cobra.Command {
	c := &cobra.Command{Use: action.String() + " FILE", Short: short, Args: cobra.ExactArgs(1)}
	override := overrideFlag(c)
	follow := a.followFlags(c)
	clearSecrets := c.Flags().Bool("clear-secrets", false, "in an update, drop the stored secrets if the file has none")
	clearMountFlags := c.Flags().Bool("clear-mount-flags", false, "in an update, drop the stored mount flags if the file has none")
	clearContext := c.Flags().Bool("clear-context", false, "in an update, drop a registered volume's context if the file has none")
	c.RunE = func(c *cobra.Command, args []string) error {
		file, err := readInput(args[0])
		if err != nil {
			return err
		}
		spec, err := specfile.Parse(args[0], file) // here too, for the volume's key
		if err != nil {
			return err
		}
		id := cmp.Or(spec.ID, api.NewID()) // chosen here, so that it is known even if no answer comes
		key := volume.Key{Namespace: cmp.Or(spec.Namespace, a.namespace), ID: id}
		existing, err := a.readVolume(c.Context(), key)
		if err != nil && !errors.Is(err, volume.NotFound) {
			return err
		}
		q := query{
			"file":              args[0],
			"namespace":         key.Namespace,
			"id":                key.ID,
			"incarnation":       strconv.FormatUint(existing.Status.Incarnation, 10), // 0 if there is none
			"policy-override":   strconv.FormatBool(*override),
			"clear-secrets":     strconv.FormatBool(*clearSecrets),
			"clear-mount-flags": strconv.FormatBool(*clearMountFlags),
			"clear-context":     strconv.FormatBool(*clearContext),
		}
		receipt, err := call[placement.Receipt](c.Context(), a, http.MethodPost, "/v1/volumes/"+action.String(), q.values(), file)
		if api.HasStatus(err, api.InDoubt) {
			return fmt.Errorf("%w\nlook for the volume %s before you try again", err, id)
		} else if err != nil {
			return err
		}
		a.warn(receipt.Warnings)
		if receipt.Node == "" {
			a.out.line("Volume %s: %s accepted", receipt.Volume, receipt.Action)
		} else {
			a.out.line("Volume %s: %s accepted, on node %s", receipt.Volume, receipt.Action, receipt.Node)
		}
		return follow.until(c.Context(), receipt.Volume, volume.Ready)
	}
	return c
}

func (a *app) readVolume(ctx context.Context, key volume.Key) (api.Volume, error) {
	return get[api.Volume](ctx, a, volumePath(key), query{"namespace": key.Namespace})
}

func volumePath(key volume.Key) string { return "/v1/volume/" + api.Segment(key.ID) }
