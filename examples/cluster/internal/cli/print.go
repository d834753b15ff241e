package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
)

// printer writes text that users and plugins chose, so that it cannot drive a terminal.
type printer struct{ w io.Writer }

// plain spells out every character that is not a visible one or a space.
func plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

func (p printer) line(format string, args ...any) {
	_, _ = fmt.Fprintln(p.w, plain(fmt.Sprintf(format, args...)))
}

// problem indents an error's further lines, so that none can pass for a message of its own.
func (p printer) problem(err error) {
	prefix := "Error: "
	for line := range strings.Lines(err.Error()) {
		p.line("%s%s", prefix, strings.TrimSuffix(line, "\n"))
		prefix = "       "
	}
}

// row is one line of a table.
type row []any

func (p printer) table(rows []row) error {
	columns := tabwriter.NewWriter(p.w, 0, 0, 2, ' ', 0)
	for _, r := range rows {
		cells := make([]string, len(r))
		for i, cell := range r {
			if cells[i] = plain(fmt.Sprint(cell)); cells[i] == "" {
				cells[i] = "-"
			}
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) // Flush gives the error
	}
	return columns.Flush()
}

func (p printer) json(value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return p.writeJSON(data)
}

func (p printer) jsonLine(value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return p.writeJSON(data)
}

// writeJSON escapes what encoding/json lets through, such as C1 controls and changes of direction.
func (p printer) writeJSON(data []byte) error {
	var text []byte
	for _, r := range string(data) + "\n" {
		if r == '\n' || unicode.IsGraphic(r) {
			text = append(text, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			text = fmt.Appendf(text, `\u%04x`, unit)
		}
	}
	_, err := p.w.Write(text)
	return err
}
