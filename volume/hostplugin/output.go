package hostplugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/go-version"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
)

// How much of a plugin's output an error repeats, in bytes.
const (
	maxMessage = 2048
	maxExcerpt = 256
)

// version reads the answer to fingerprint.
func (o output) version() (string, error) {
	var answer struct{ Version string }
	if json.Unmarshal(o.stdout, &answer) != nil {
		return "", o.malformed(`its output is not of the form {"version": "0.0.1"}`)
	}
	if problem := check.ID(answer.Version); problem != "" {
		return "", o.malformed("its version " + problem)
	}
	if _, err := version.NewVersion(answer.Version); err != nil {
		return "", o.malformed("its version is malformed")
	}
	return answer.Version, nil
}

// prefills reports whether the answer to fingerprint has "prefills": true.
func (o output) prefills() bool {
	var answer struct{ Prefills bool }
	return json.Unmarshal(o.stdout, &answer) == nil && answer.Prefills
}

// created reads the answer to create.
func (o output) created() (claims.Outcome, error) {
	var answer struct {
		Path  string
		Bytes int64
	}
	// Decoding would turn a stray byte into another character, and so the path into another path.
	if !utf8.Valid(o.stdout) || json.Unmarshal(o.stdout, &answer) != nil {
		return claims.Outcome{}, o.malformed(`its output is not of the form {"path": "/dir", "bytes": 123}`)
	}
	if problem := pathProblem(answer.Path); problem != "" {
		return claims.Outcome{}, o.malformed("its path " + problem)
	}
	if answer.Bytes < 0 {
		return claims.Outcome{}, o.malformed("its size is negative")
	}
	return claims.Outcome{Path: answer.Path, Bytes: answer.Bytes}, nil
}

func (o output) malformed(problem string) error { return final("%s", o.explain(problem)) }

// explain returns the plugin's own message if it gave one, and otherwise the symptom with the end
// of each stream. The text is short, and safe for a terminal.
func (o output) explain(symptom string) string {
	var answer struct{ Error string }
	if json.Unmarshal(o.stdout, &answer) == nil {
		message := strings.TrimSpace(check.Printable(answer.Error[:min(len(answer.Error), maxMessage)]))
		if message != "" {
			return message
		}
	}
	return symptom + excerpt("stdout", o.stdout) + excerpt("stderr", o.stderr)
}

func excerpt(label string, stream []byte) string {
	stream = bytes.TrimSpace(stream)
	if len(stream) == 0 {
		return ""
	}
	return fmt.Sprintf("; %s: %q", label, stream[max(0, len(stream)-maxExcerpt):])
}
