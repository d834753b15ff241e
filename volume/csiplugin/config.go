package csiplugin

import (
	"context"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/enum"
	"github.com/berth/berth/volume"
)

// Config says how to reach one instance of a plugin.
type Config struct {
	// Plugin is the ID by which volumes and reports name the plugin.
	Plugin volume.PluginID
	// Driver, if set, is the name that the plugin must give for itself, such as "ebs.csi.aws.com". A
	// socket that gives another is unhealthy, and gets no call on a volume.
	Driver string
	// Role says which services the socket serves. The client never calls another. If it is zero, the
	// client calls only the service that each method or step asks for.
	Role Role
	// NoController says that no controller of the plugin runs anywhere, even if it advertises one.
	// Its registered volumes can then be scheduled. Set it on every node of the plugin.
	NoController bool
	// Endpoint is the path of the plugin's Unix socket, with or without "unix:" or "unix://" before it.
	Endpoint string
	// Dial, if set, connects in place of Endpoint.
	Dial func(context.Context) (net.Conn, error)
	// Cluster goes into the name of each volume that is created. It must never change, be the same
	// for all clients of one store, and differ between stores that use the same storage: otherwise
	// two stores could be handed one disk.
	Cluster string
	// MountDir is the absolute path under which volumes are staged and published. The plugin must
	// see it at the same path, and it must not change while any is. A controller needs none.
	// Every plugin takes the paths under one of at most 89 bytes.
	MountDir string
	// Timeout bounds a step, a validation or a page of a listing. It is 2 minutes if it is 0.
	Timeout time.Duration
}

func (c Config) validate() error {
	var bad volume.FieldErrors
	bad.Add("Plugin", check.ID(c.Plugin))
	bad.Add("Driver", check.OptionalID(c.Driver))
	bad.Add("Role", check.If(c.Role > RoleBoth, "is unknown"))
	bad.Add("NoController", check.If(c.NoController && c.Role.servesController(), "contradicts the role "+c.Role.String()))
	bad.Add("Endpoint", check.If(c.Dial == nil && c.socket() == "", "is required"))
	bad.Add("Endpoint", check.If(strings.Contains(c.socket(), "://"), "must be a Unix socket"))
	bad.Add("Cluster", check.ID(c.Cluster))
	bad.Add("MountDir", check.If(c.MountDir != "" && !filepath.IsAbs(c.MountDir), "must be an absolute path"))
	bad.Add("Timeout", check.Natural(int64(c.Timeout)))
	return bad.Err()
}

func (c Config) socket() string {
	path, hasScheme := strings.CutPrefix(c.Endpoint, "unix:")
	if hasScheme {
		return strings.TrimPrefix(path, "//")
	}
	return path
}

func (c Config) dial(ctx context.Context, _ string) (net.Conn, error) {
	if c.Dial != nil {
		return c.Dial(ctx)
	}
	return new(net.Dialer).DialContext(ctx, "unix", c.socket())
}

// Role says which of a plugin's services one socket serves. Only your program can know: some plugins
// advertise a service that they were told not to run, and crash when it is called.
type Role uint8

// The roles.
const (
	RoleNode Role = iota + 1
	RoleController
	RoleBoth
)

var roleNames = enum.Names[Role]{"", "node", "controller", "both"}

func (r Role) servesController() bool { return r == RoleController || r == RoleBoth }

// String returns "node", "controller" or "both".
func (r Role) String() string { return roleNames.String(r) }

// MarshalText implements [encoding.TextMarshaler].
func (r Role) MarshalText() ([]byte, error) { return roleNames.Marshal(r) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Role) UnmarshalText(text []byte) error { return roleNames.Unmarshal(r, text) }
