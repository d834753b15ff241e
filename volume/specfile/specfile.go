package specfile

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth/berth/volume"
)

// MaxSize is the size of the largest file that is read, in bytes.
const MaxSize = 1 << 20

// File is a specification that has been read.
type File struct {
	// Spec has no default filled in. Its Namespace is empty unless the file sets one, and a host volume's
	// ID may be empty, for the caller to choose. But for that ID, it passes [volume.Spec.Validate].
	Spec volume.Spec
	// Warnings names the keys that were ignored, in the file's order. Show them to the user.
	Warnings []Warning

	sources sources
}

// Read reads a specification, and no further than it takes to see that one is too large. The content
// decides the format; the name is only for errors and warnings.
//
// The error holds an [*Error] for each of the first few problems.
func Read(name string, r io.Reader) (File, error) {
	root, err := readRoot(name, r)
	if err != nil {
		return File{}, err
	}
	file := File{Spec: readSpec(root), Warnings: root.warnings, sources: root.sources}
	// A key that could not be read would be reported again, as missing.
	err = root.err()
	if err == nil {
		err = file.validate(volume.Spec.Validate)
	}
	if err != nil {
		return File{}, err
	}
	sortWarnings(file.Warnings)
	return file, nil
}

// Parse is [Read] on a file's content, for a caller that wants only the spec.
func Parse(name string, data []byte) (volume.Spec, error) {
	file, err := Read(name, bytes.NewReader(data))
	return file.Spec, err
}

// ReadFile is [Parse] on the file at a path.
func ReadFile(path string) (volume.Spec, error) {
	opened, err := os.Open(path)
	if err != nil {
		return volume.Spec{}, err
	}
	defer func() { _ = opened.Close() }()
	file, err := Read(path, opened)
	return file.Spec, err
}

// defaultHostPlugin is hostplugin.Mkdir.
const defaultHostPlugin = "mkdir"

// For returns the file as Nomad takes it to create or to register a volume, or an error like that of
// [Read] if it does not suit. But for a host volume's ID, its spec passes [volume.Spec.ValidateFor].
//
// To create, external_id and context are ignored with a warning, and a host volume's plugin_id
// defaults to mkdir.
func (f File) For(origin volume.Origin) (File, error) {
	if origin == volume.Created {
		f = f.toCreate()
	}
	err := f.validate(func(spec volume.Spec) error { return spec.ValidateFor(origin) })
	if err != nil {
		return File{}, err
	}
	return f, nil
}

func (f File) toCreate() File {
	f.Warnings = slices.Clone(f.Warnings)
	ignore := func(field string) {
		const text = "is ignored, since the plugin makes a new volume: to use storage that exists, register the file instead"
		f.Warnings = append(f.Warnings, f.sources.places[field].warning(f.sources.file, text))
	}
	if f.Spec.ExternalID != "" {
		ignore("ExternalID")
		f.Spec.ExternalID = ""
	}
	if len(f.Spec.Context) > 0 {
		ignore("Context")
		f.Spec.Context = nil
	}
	if f.Spec.Kind == volume.Host && f.Spec.Plugin == "" {
		f.Spec.Plugin = defaultHostPlugin
	}
	sortWarnings(f.Warnings)
	return f
}

// validate reports the spec's bad fields at the keys that they came from.
func (f File) validate(check func(volume.Spec) error) error {
	spec := f.Spec
	if spec.Kind == 0 {
		return f.sources.locate(volume.FieldErrors{{Path: "Kind", Problem: kindIsRequired}}.Err())
	}
	if spec.Kind == volume.Host && spec.ID == "" {
		spec.ID = "chosen-by-the-caller"
	}
	return f.sources.locate(check(spec))
}

// readRoot returns the outermost block of a file whose syntax is sound.
func readRoot(name string, r io.Reader) (*block, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	d := &decoder{problems: problems{file: name}, sources: sources{file: name, places: map[string]place{}}}
	text, bad := plainText(data)
	file := place{wary: placeForSecrets.Match(text)}
	var root value
	if bad == nil {
		root, bad = parseTree(text, file)
	}
	if bad != nil {
		d.add(bad.place, bad.text)
		return nil, d.err()
	}
	return &block{decoder: d, at: file.on(root.line), fields: root.fields}, nil
}

// lineEnds covers a lone CR too, after which HCL would take the rest of a file for part of a comment.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// plainText returns a copy of a file in UTF-8, with LF for its line ends.
func plainText(data []byte) ([]byte, *problem) {
	if len(data) > MaxSize {
		return nil, &problem{text: "the file is larger than 1 MiB"}
	}
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return nil, &problem{place{line: 1 + bytes.Count(text, newline)}, "the text is not UTF-8"}
	}
	return []byte(lineEnds.Replace(string(text))), nil
}

func parseTree(text []byte, file place) (value, *problem) {
	if opensWithBrace(text) {
		return parseJSON(text, file)
	}
	return parseHCL(text, file)
}

var (
	//go:embed starter_host.hcl
	hostStarter string
	//go:embed starter_csi.hcl
	csiStarter string
)

// Starter returns a commented HCL file for a kind of volume, which shows every key and can be read
// as it is. An unknown kind is [volume.Invalid].
func Starter(kind volume.Kind) ([]byte, error) {
	switch kind {
	case volume.Host:
		return []byte(hostStarter), nil
	case volume.CSI:
		return []byte(csiStarter), nil
	}
	return nil, &volume.Refusal{Reason: volume.Invalid, Detail: fmt.Sprintf("the kind must be %v or %v", volume.Host, volume.CSI)}
}
