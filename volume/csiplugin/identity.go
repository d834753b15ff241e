package csiplugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/berth/berth/volume"
)

// requireService refuses to go on unless the socket may serve a service, which is [RoleNode] or
// [RoleController], and belongs to the driver that your program has named.
func (c *Client) requireService(ctx context.Context, service Role) error {
	role := c.config.Role
	if role != 0 && role != RoleBoth && role != service {
		return c.refuse(volume.PluginMissing, fmt.Sprintf("the socket has the role %s, and serves no %s", role, service))
	}
	if c.config.Driver == "" {
		return nil
	}
	info, err := c.identity.GetPluginInfo(ctx, &csi.GetPluginInfoRequest{})
	if err != nil {
		return err
	}
	if info.GetName() != c.config.Driver {
		detail := fmt.Sprintf("the socket belongs to the driver %.128q, not to %q", clean(ctx, info.GetName()), c.config.Driver)
		return c.refuse(volume.PluginUnhealthy, detail)
	}
	return nil
}

// requireReady probes the plugin. One that is not ready may misstate what it can do.
func (c *Client) requireReady(ctx context.Context) error {
	reply, err := c.identity.Probe(ctx, &csi.ProbeRequest{})
	switch {
	case errors.Is(err, volume.Unsupported):
		return nil // it has answered, and has no other way to say that it is well
	case err != nil:
		return err
	case reply.GetReady() != nil && !reply.GetReady().GetValue():
		return c.refuse(volume.PluginUnhealthy, "the plugin is still starting")
	}
	return nil
}
