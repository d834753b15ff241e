package specfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// blankExtras overwrites comments and trailing commas with spaces, and keeps every line's number.
func blankExtras(text []byte) {
	comma := -1 // the last character that counts, if it is a comma
	for i := 0; i < len(text); i++ {
		if n := commentLength(text[i:]); n > 0 {
			for j := i; j < i+n; j++ {
				if text[j] != '\n' {
					text[j] = ' '
				}
			}
		}
		switch text[i] {
		case ' ', '\t', '\n':
			continue
		case ',':
			comma = i
			continue
		case '/': // a comment that is never closed, for the decoder to refuse
			return
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case ']', '}':
			if comma >= 0 {
				text[comma] = ' '
			}
		}
		comma = -1
	}
}

// commentLength returns the length of the whole comment that begins the text, or 0.
func commentLength(text []byte) int {
	if text[0] == '#' || bytes.HasPrefix(text, []byte("//")) {
		line, _, _ := bytes.Cut(text, newline)
		return len(line)
	}
	if rest, opens := bytes.CutPrefix(text, []byte("/*")); opens {
		if _, after, closed := bytes.Cut(rest, []byte("*/")); closed {
			return len(text) - len(after)
		}
	}
	return 0
}

// jsonReader builds the tree from encoding/json's tokens. HCL's own JSON parser will not do: it
// flattens objects into each other and loses their lines.
type jsonReader struct {
	text     []byte
	decoder  *json.Decoder
	offset   int64
	position // of offset
}

func parseJSON(text []byte, file place) (value, *problem) {
	blankExtras(text)
	r := jsonReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), position: position{1, 1}}
	r.decoder.UseNumber()
	root, bad := r.value(file, 1)
	if bad != nil {
		return value{}, bad
	}
	if rest := r.rest(); len(rest) > 0 {
		line := 1 + bytes.Count(text[:len(text)-len(rest)], newline)
		return value{}, &problem{place{line: line}, "there is more text after the closing brace"}
	}
	return root, nil
}

// rest returns the text from the next character that counts.
func (r *jsonReader) rest() []byte { return bytes.TrimLeft(r.text[r.offset:], " \t\n") }

// after returns the position that follows text which begins at p.
func (p position) after(text []byte) position {
	lastLine := text[bytes.LastIndexByte(text, '\n')+1:]
	if len(lastLine) < len(text) {
		p = position{p.line + bytes.Count(text, newline), 1}
	}
	p.column += utf8.RuneCount(lastLine)
	return p
}

// nextKey returns the position of the key that is about to be read.
func (r *jsonReader) nextKey() position {
	from := bytes.TrimLeft(r.rest(), ", \t\n")
	return r.after(r.text[r.offset : len(r.text)-len(from)])
}

// token never passes on the decoder's message, which can quote the source.
func (r *jsonReader) token(at place) (json.Token, *problem) {
	token, err := r.decoder.Token()
	r.position = r.after(r.text[r.offset:r.decoder.InputOffset()])
	r.offset = r.decoder.InputOffset()
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, &problem{at.on(r.line), "is not valid JSON: the file ends too soon"}
	case err != nil:
		return nil, &problem{at.on(r.line), "is not valid JSON: check the quotes, escapes, commas and brackets"}
	}
	return token, nil
}

func (r *jsonReader) value(at place, depth int) (value, *problem) {
	token, bad := r.token(at)
	if bad != nil {
		return value{}, bad
	}
	switch token := token.(type) {
	case nil:
		return value{shape: null, line: r.line}, nil
	case json.Number:
		return value{shape: number, line: r.line, text: numberText(token)}, nil
	case json.Delim:
		if depth > maxDepth {
			return value{}, &problem{at.on(r.line), tooDeep}
		}
		if token == '[' {
			return r.list(at, depth)
		}
		return r.object(at, depth)
	}
	return value{shape: word, line: r.line, text: fmt.Sprint(token)}, nil
}

// numberText spells 3000.0 as 3000. JSON's writers choose between those, and plugins want the second.
func numberText(n json.Number) string {
	if whole, fraction, ok := strings.Cut(n.String(), "."); ok && strings.Trim(fraction, "0") == "" {
		return whole
	}
	return n.String()
}

func (r *jsonReader) list(at place, depth int) (value, *problem) {
	v := value{shape: list, line: r.line}
	for r.decoder.More() {
		item, bad := r.value(at, depth+1)
		if bad != nil {
			return value{}, bad
		}
		v.items = append(v.items, item)
	}
	_, bad := r.token(at)
	return v, bad
}

func (r *jsonReader) object(at place, depth int) (value, *problem) {
	v := value{shape: object, line: r.line}
	last := at // a missing comma is laid to the key before it
	for r.decoder.More() {
		start := r.nextKey()
		key, bad := r.token(last)
		if bad != nil {
			return value{}, bad
		}
		f := field{key: fmt.Sprint(key), position: start}
		if bytes.HasPrefix(r.rest(), []byte(":")) { // or else it may be a stray value, and secret
			last = at.of(f)
		}
		if f.value, bad = r.value(last, depth+1); bad != nil {
			return value{}, bad
		}
		v.fields = append(v.fields, f)
	}
	_, bad := r.token(at)
	return v, bad
}
