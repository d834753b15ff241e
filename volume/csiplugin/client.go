// Package csiplugin is a client for Container Storage Interface plugins. It turns a plugin's
// answers into a node's reports, and the store's steps into the plugin's calls.
//
// It calls only what the plugin's capabilities offer, and otherwise refuses with
// [volume.Unsupported]. It logs nothing, and keeps secrets and mount flags out of its errors.
package csiplugin

import (
	"cmp"
	"context"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// defaultTimeout bounds a step, a validation or a page of a listing, unless [Config] says otherwise.
const defaultTimeout = 2 * time.Minute

const (
	fingerprintTimeout = 10 * time.Second
	maxReconnectDelay  = 2 * time.Second
	maxReplyBytes      = 64 << 20 // some plugins ignore the size of a page
)

// Config says how to reach one instance of a plugin.
type Config struct {
	// Plugin is the ID by which volumes and reports name the plugin.
	Plugin volume.PluginID
	// Endpoint is the path of the plugin's Unix socket, with or without "unix://" before it.
	Endpoint string
	// Dial, if set, connects in place of Endpoint.
	Dial func(context.Context) (net.Conn, error)
	// Cluster goes into the name of each volume that is created. It must never change, be the same
	// for all clients of one store, and differ between stores that use the same storage: otherwise
	// two stores could be handed one disk.
	Cluster string
	// MountDir is the absolute path under which volumes are staged and published. The plugin must
	// see it at the same path, and it must not change while any is. A controller needs none.
	MountDir string
	// Timeout bounds a step, a validation or a page of a listing. It is 2 minutes if it is 0.
	Timeout time.Duration
}

func (c Config) socket() string { return strings.TrimPrefix(c.Endpoint, "unix://") }

func (c Config) validate() error {
	var bad volume.FieldErrors
	bad.Add("Plugin", check.ID(c.Plugin))
	bad.Add("Endpoint", check.If(c.Dial == nil && c.socket() == "", "is required"))
	bad.Add("Endpoint", check.If(strings.Contains(c.socket(), "://"), "must be a Unix socket"))
	bad.Add("Cluster", check.ID(c.Cluster))
	bad.Add("MountDir", check.If(c.MountDir != "" && !filepath.IsAbs(c.MountDir), "must be an absolute path"))
	bad.Add("Timeout", check.Natural(int64(c.Timeout)))
	return bad.Err()
}

// Client talks to one instance of a plugin, which may serve a node, a controller or both. It is safe
// for concurrent use.
type Client struct {
	config     Config
	conn       *grpc.ClientConn
	identity   csi.IdentityClient
	controller csi.ControllerClient
	node       csi.NodeClient

	lastNode       atomic.Pointer[fingerprint.CSINode]
	lastController atomic.Pointer[fingerprint.CSIController]
}

// New returns a client. It connects on first use, and again whenever the plugin has restarted, so
// the socket need not exist yet.
func New(config Config) (*Client, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = maxReconnectDelay/20, maxReconnectDelay
	// The socket's path stays out of the target, where gRPC would read it as a URL.
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(config.dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: fingerprintTimeout}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
		grpc.WithUnaryInterceptor(intercept),
	)
	if err != nil {
		return nil, err
	}
	return &Client{
		config: config, conn: conn,
		identity: csi.NewIdentityClient(conn), controller: csi.NewControllerClient(conn), node: csi.NewNodeClient(conn),
	}, nil
}

func (c Config) dial(ctx context.Context, _ string) (net.Conn, error) {
	if c.Dial != nil {
		return c.Dial(ctx)
	}
	return new(net.Dialer).DialContext(ctx, "unix", c.socket())
}

// Close ends the connection, and with it any call in flight.
func (c *Client) Close() error { return c.conn.Close() }

// requireOwn refuses another plugin's volume. A plugin says OK to deleting or detaching a volume
// that it does not know, so a misrouted step would pass for done.
func (c *Client) requireOwn(spec volume.Spec) error {
	if spec.Kind != volume.CSI || spec.Plugin != c.config.Plugin {
		return c.refuse(volume.Invalid, "volume "+spec.Key().String()+" is not a CSI volume of this plugin")
	}
	return spec.Validate()
}

func (c *Client) refuse(reason volume.Reason, detail string) error {
	return &volume.Refusal{Reason: reason, Plugin: c.config.Plugin, Detail: detail}
}
