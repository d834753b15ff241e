package volume

import "github.com/berth/berth/internal/enum"

// Capability is one way to use a volume. A volume lists those it offers, and a request picks one.
type Capability struct {
	Access     AccessMode
	Attachment AttachmentMode
}

// String returns a form such as "single-node-writer file-system".
func (c Capability) String() string { return c.Access.String() + " " + c.Attachment.String() }

func (c Capability) validate(kind Kind) error {
	var bad FieldErrors
	bad.Add("Access", accessNames.Problem(c.Access))
	if kind == Host && c.Access.MultiNode() {
		bad.Add("Access", "is a multi-node mode, which a host volume cannot have")
	}
	bad.Add("Attachment", attachmentNames.Problem(c.Attachment))
	return bad.Err()
}

// AccessMode says who may use a volume at once. docs/rules.md has the sharing table.
type AccessMode uint8

// The access modes. The multi-node ones are for CSI volumes only, and run from least to most permissive.
const (
	SingleNodeReaderOnly AccessMode = iota + 1
	SingleNodeWriter
	SingleNodeSingleWriter
	SingleNodeMultiWriter
	MultiNodeReaderOnly
	MultiNodeSingleWriter
	MultiNodeMultiWriter
)

var accessNames = enum.Names[AccessMode]{
	"", "single-node-reader-only", "single-node-writer", "single-node-single-writer", "single-node-multi-writer",
	"multi-node-reader-only", "multi-node-single-writer", "multi-node-multi-writer",
}

// ReaderOnly reports whether the mode forbids writing.
func (m AccessMode) ReaderOnly() bool { return m == SingleNodeReaderOnly || m == MultiNodeReaderOnly }

// MultiNode reports whether the mode spans nodes.
func (m AccessMode) MultiNode() bool { return m >= MultiNodeReaderOnly && m <= MultiNodeMultiWriter }

// String returns the spelling of specification files, such as "single-node-writer".
func (m AccessMode) String() string { return accessNames.String(m) }

// MarshalText implements [encoding.TextMarshaler].
func (m AccessMode) MarshalText() ([]byte, error) { return accessNames.Marshal(m) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *AccessMode) UnmarshalText(text []byte) error { return accessNames.Unmarshal(m, text) }

// AttachmentMode says whether a volume appears as a directory or as a device.
type AttachmentMode uint8

// The attachment modes. The zero value is FileSystem.
const (
	FileSystem AttachmentMode = iota
	BlockDevice
)

var attachmentNames = enum.Names[AttachmentMode]{"file-system", "block-device"}

// String returns the spelling of specification files, such as "file-system".
func (m AttachmentMode) String() string { return attachmentNames.String(m) }

// MarshalText implements [encoding.TextMarshaler].
func (m AttachmentMode) MarshalText() ([]byte, error) { return attachmentNames.Marshal(m) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *AttachmentMode) UnmarshalText(text []byte) error { return attachmentNames.Unmarshal(m, text) }
