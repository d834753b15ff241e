// Package fingerprint describes what a node reports to the store: its attributes, its host volumes, and
// its plugins. Each report is a whole [Node], which replaces the last.
//
//	node := fingerprint.Node{
//		ID:          "n1",
//		Meta:        map[string]string{"rack": "r7"},
//		HostVolumes: map[string]fingerprint.HostVolume{"certs": {Path: "/etc/ssl", ReadOnly: true}},
//	}
//	_, err := store.Apply(statestore.PutNode{Node: node})
//
// Packages hostplugin and csiplugin fill in the parts that come from plugins.
package fingerprint
