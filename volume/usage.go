package volume

// Usage is how full a volume is, as its node has just measured it. The store keeps none. It survives JSON.
type Usage struct {
	// Either is zero if the node cannot say. Of a block device, a node may know only the total bytes.
	Bytes, Inodes Gauge
	// Shared says that the volume lies in a file system that holds other things too. Used is then the
	// volume's own, but Total and Free are those of the whole file system.
	Shared bool `json:",omitzero"`
}

// Gauge measures one resource of a volume. Used and Free can add up to less than Total, since a file
// system may keep some in reserve.
type Gauge struct{ Total, Used, Free int64 }
