package csiplugin

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth/berth/volume"
)

const (
	maxMessage = 2048 // bytes kept of a plugin's message
	// fragment is the length from which a part of a secret is hidden too, since a plugin may cut one
	// short, or quote one line of it.
	fragment = 8
	// Parts of mount flags that are shorter than this, such as "ro", are hidden only as whole words.
	shortFlag = 4
)

type concealedKey struct{}

// concealing returns a context in which [clean] hides a volume's secrets and mount flags. That
// covers the calls that do not carry them, as a plugin may remember them from one that did.
func concealing(ctx context.Context, spec volume.Spec) context.Context {
	return context.WithValue(ctx, concealedKey{}, &spec)
}

func concealingSnapshot(ctx context.Context, spec volume.SnapshotSpec) context.Context {
	return concealing(ctx, volume.Spec{Secrets: spec.Secrets})
}

// clean makes a plugin's text fit to show: bounded, on one line, and with no secret in it.
func clean(ctx context.Context, text string) string {
	// Reading past the limit finds a secret that straddles it.
	m := newMask(text[:min(len(text), maxMessage+fragment)])
	if spec, ok := ctx.Value(concealedKey{}).(*volume.Spec); ok {
		for _, secret := range spec.Secrets.Reveal() {
			m.hideEveryForm(secret)
			m.hideEveryForm(strings.TrimSpace(secret))
		}
		for _, flag := range spec.MountFlags.Reveal() {
			m.hideFlag(flag)
			for option := range strings.SplitSeq(flag, ",") {
				_, value, _ := strings.Cut(option, "=")
				m.hideFlag(option)
				m.hideFlag(strings.Trim(value, `"'`))
			}
		}
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, m.String())
}

// mask marks the bytes of a text to hide. Marking first and replacing last keeps overlapping secrets
// from uncovering parts of each other.
type mask struct {
	text      string
	hidden    []bool
	fragments map[string][]int // where each run of fragment bytes begins
}

func newMask(text string) *mask {
	m := &mask{text: text, hidden: make([]bool, len(text)), fragments: map[string][]int{}}
	for at := 0; at+fragment <= len(text); at++ {
		m.fragments[text[at:at+fragment]] = append(m.fragments[text[at:at+fragment]], at)
	}
	return m
}

func (m *mask) hideFlag(flag string) {
	if len(flag) >= shortFlag {
		m.hideEveryForm(flag)
		return
	}
	m.hideWhere(flag, func(at int) bool { return !m.inWord(at-1) && !m.inWord(at+len(flag)) })
}

func (m *mask) inWord(at int) bool {
	return at >= 0 && at < len(m.text) && (unicode.IsLetter(rune(m.text[at])) || unicode.IsDigit(rune(m.text[at])))
}

// hideEveryForm hides a secret as it is, and as programs commonly quote or encode one.
func (m *mask) hideEveryForm(secret string) {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	raw := []byte(secret)
	asJSON, _ := json.Marshal(secret) // a string always has an encoding
	for _, form := range []string{
		secret, unquote(strconv.Quote(secret)), unquote(strconv.QuoteToASCII(secret)), unquote(string(asJSON)),
		url.QueryEscape(secret), url.PathEscape(secret), hex.EncodeToString(raw),
		base64.RawStdEncoding.EncodeToString(raw), base64.RawURLEncoding.EncodeToString(raw),
	} {
		if len(form) < fragment {
			m.hideWhere(form, func(int) bool { return true })
		}
		for from := 0; from+fragment <= len(form); from++ {
			part := form[from : from+fragment]
			for _, at := range m.fragments[part] {
				m.hide(at, fragment)
			}
			delete(m.fragments, part)
		}
	}
}

func (m *mask) hideWhere(word string, counts func(at int) bool) {
	for at := range len(m.text) {
		if strings.HasPrefix(m.text[at:], word) && counts(at) {
			m.hide(at, len(word))
		}
	}
}

func (m *mask) hide(at, length int) {
	for i := range length {
		m.hidden[at+i] = true
	}
}

// String returns up to maxMessage bytes of the text, with a marker for each hidden run.
func (m *mask) String() string {
	var out strings.Builder
	for at := range min(len(m.text), maxMessage) {
		if !m.hidden[at] {
			out.WriteByte(m.text[at])
		} else if at == 0 || !m.hidden[at-1] {
			out.WriteString("[redacted]")
		}
	}
	return out.String()
}
