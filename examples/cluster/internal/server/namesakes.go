package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/placement"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

// namesakeTimeout bounds how long a plugin's listing may hold up the answer to a create.
const namesakeTimeout = 5 * time.Second

// warnOfNamesakes is for a file that comes from Nomad, which sends a CSI volume's name to its plugin and
// so finds the same disk again. Here the file makes an empty disk, while the old one may hold the data.
func (s *server) warnOfNamesakes(ctx context.Context, spec volume.Spec) []placement.Finding {
	if spec.Kind != volume.CSI || spec.Name == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, namesakeTimeout)
	defer cancel()
	found, err := s.compare(ctx, spec.Plugin)
	namesake := slices.IndexFunc(found.Unattributed, func(disk csiplugin.Disk) bool { return showsName(disk.Listed, spec.Name) })
	var cause string
	switch {
	case errors.Is(err, volume.Unsupported):
		return nil
	case err != nil:
		cause = fmt.Sprintf("the plugin's disks could not be listed (%v)", err)
	case namesake >= 0:
		cause = fmt.Sprintf("the plugin has the disk %q, which shows that name and has no record here", found.Unattributed[namesake].ExternalID)
	case len(found.Unattributed) > 0:
		cause = `the plugin has disks with no record here, which "reconcile" lists`
	default:
		return nil
	}
	const format = "the name %q is only a label, so this volume gets a new disk, and %s: " +
		"to use a disk that Nomad made, delete this volume and register the file with that disk's external_id"
	return []placement.Finding{advice(fmt.Sprintf(format, spec.Name, cause))}
}

// showsName looks where plugins put a disk's name, since a listing has no field for it.
func showsName(disk csiplugin.Listed, name string) bool {
	return strings.Contains(disk.ExternalID, name) || slices.Contains(slices.Collect(maps.Values(disk.Context)), name)
}
