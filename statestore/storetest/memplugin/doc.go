// Package memplugin is storage in memory, for tests. A [Plugin] stands for the CSI and host volume
// plugins of a whole fleet, so the real runner can run against it with no gRPC and no disk.
//
//	plugin := memplugin.New(store.Commit)
//	err := plugin.PutNode(ctx, memplugin.Node("n1", "a"))
//	plugin.Inject(memplugin.Fault{Step: claims.Create, Effect: memplugin.LoseReply, Times: 2})
//
// Then give it to a runner as its performer. It keeps what is really made, attached and mounted, and what
// each disk holds. It fails where a test tells it to, and it refuses and remembers any call that real
// storage would not survive.
package memplugin
