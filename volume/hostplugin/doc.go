// Package hostplugin makes and keeps host volumes, which are directories on one node. It runs on that node.
// It calls the plugins, keeps a durable record of each volume, brings the volumes back after a restart,
// and reports them to the store.
//
//	node, err := hostplugin.Open(ctx, hostplugin.Config{
//		NodeID: "n1", StateDir: filepath.Join(dir, "state"), VolumesDir: filepath.Join(dir, "volumes"),
//		Announce: func(ctx context.Context, report hostplugin.Report) error {
//			self := fingerprint.Node{ID: "n1", HostVolumes: report.HostVolumes, HostPlugins: report.HostPlugins}
//			_, err := store.Commit(ctx, statestore.PutNode{Node: self})
//			return err
//		},
//	})
//
// Then call [Node.Announce], and have a runner give the node's steps to [Node.Perform]. A plugin is the
// built-in [Mkdir], or an executable that follows Nomad's protocol for dynamic host volumes.
package hostplugin
