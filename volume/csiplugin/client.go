package csiplugin

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

const (
	defaultTimeout    = 2 * time.Minute
	briefTimeout      = 10 * time.Second // for a fingerprint, or a question about usage or capacity
	minReconnectDelay = 100 * time.Millisecond
	maxReconnectDelay = 2 * time.Second
	maxReplyBytes     = 64 << 20 // some plugins ignore the size of a page
)

// Client talks to one instance of a plugin, which may serve a node, a controller or both. It is safe
// for concurrent use.
type Client struct {
	config     Config
	conn       *grpc.ClientConn
	identity   csi.IdentityClient
	controller csi.ControllerClient
	node       csi.NodeClient
	closed     atomic.Bool

	nodeProbes       probes[fingerprint.CSINode]
	controllerProbes probes[fingerprint.CSIController]
}

// New returns a client. It connects on first use, and again whenever the plugin has restarted, so
// the socket need not exist yet.
func New(config Config) (*Client, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay = minReconnectDelay
	reconnect.MaxDelay = maxReconnectDelay
	// The socket's path stays out of the target, where gRPC would read it as a URL.
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(config.dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: briefTimeout}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
		grpc.WithChainUnaryInterceptor(newTurns().intercept, intercept),
	)
	if err != nil {
		return nil, err
	}
	return &Client{
		config:     config,
		conn:       conn,
		identity:   csi.NewIdentityClient(conn),
		controller: csi.NewControllerClient(conn),
		node:       csi.NewNodeClient(conn),
	}, nil
}

// Close ends the connection, and with it any call in flight. From then on the client changes no
// fingerprint, so close it before another takes its place.
func (c *Client) Close() error {
	c.closed.Store(true)
	return c.conn.Close()
}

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
