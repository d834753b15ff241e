// Package csiplugin talks to storage plugins that follow the Container Storage Interface (CSI). A [Client]
// turns a plugin's answers into a node's report, and the store's steps into the plugin's calls.
//
//	client, err := csiplugin.New(csiplugin.Config{
//		Plugin: "ebs", Driver: "ebs.csi.aws.com", Role: csiplugin.RoleBoth,
//		Cluster: "prod", Endpoint: "/run/ebs/csi.sock", MountDir: "/var/lib/app/csi",
//	})
//	err = client.Fingerprint(ctx, &node)
//	_, err = store.Commit(ctx, statestore.PutNode{Node: node})
//	err = runner.Runner{Store: store, Commit: store.Commit, Performer: client}.Run(ctx)
//
// [Reconcile] compares a store with what a plugin lists, and [ReportPools] tells a store how much room a
// plugin has.
//
// A client calls only what the plugin's capabilities offer. It logs nothing, and keeps secrets and mount
// flags out of its errors.
package csiplugin
