// Package specfile reads Nomad's volume specification files, in HCL version 1 or JSON, and writes
// starter files. docs/specfiles.md lists the keys.
package specfile

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth/berth/volume"
)

// MaxSize is the size of the largest file that is read, in bytes.
const MaxSize = 1 << 20

// Parse reads a specification. The content decides the format; the name is only for errors.
//
// No default is filled in. Namespace is empty unless the file sets one, and a host volume's ID may
// be empty, for the caller to choose. But for that ID, the spec passes [volume.Spec.Validate].
//
// The error holds an [*Error] for each of the first few problems.
func Parse(name string, data []byte) (volume.Spec, error) {
	found := problems{file: name}
	text, problem := plainText(data)
	if problem != nil {
		found.add(problem.place, problem.text)
		return volume.Spec{}, found.err()
	}
	file := place{wary: placeForSecrets.Match(text)}
	root, problem := parseTree(text, file)
	if problem != nil {
		found.add(problem.place, problem.text)
		return volume.Spec{}, found.err()
	}
	spec := decode(root, file, &found)
	if err := found.err(); err != nil {
		return volume.Spec{}, err
	}
	return spec, nil
}

// ReadFile is [Parse] on a file. It reads no further than it takes to see that one is too large.
func ReadFile(path string) (volume.Spec, error) {
	file, err := os.Open(path)
	if err != nil {
		return volume.Spec{}, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return volume.Spec{}, err
	}
	return Parse(path, data)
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
