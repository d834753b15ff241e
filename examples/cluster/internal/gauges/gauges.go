// Package gauges writes gauges in version 0.0.4 of Prometheus's text format.
package gauges

import (
	"fmt"
	"strings"
)

// ContentType is the media type of a [Page].
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Page is the answer to one scrape. The zero value is empty.
type Page struct{ gauges []*Gauge }

// Gauge is one metric, with a sample for each set of its labels' values.
type Gauge struct {
	name   string
	labels []string
	text   []byte
}

// Gauge adds a metric. Its name, help and labels are the program's own, and are not escaped.
func (p *Page) Gauge(name, help string, labels ...string) *Gauge {
	gauge := &Gauge{name: name, labels: labels, text: fmt.Appendf(nil, "# HELP %s %s\n# TYPE %[1]s gauge\n", name, help)}
	p.gauges = append(p.gauges, gauge)
	return gauge
}

// Bytes returns the page, with each gauge's samples together, as the format requires.
func (p *Page) Bytes() (text []byte) {
	for _, gauge := range p.gauges {
		text = append(text, gauge.text...)
	}
	return text
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Set adds a sample. It takes a value for each of the gauge's labels, in order, which may be any UTF-8.
func (g *Gauge) Set(sample int64, values ...string) {
	pairs := make([]string, len(g.labels))
	for i, label := range g.labels {
		pairs[i] = label + `="` + escapes.Replace(values[i]) + `"`
	}
	series := g.name
	if len(pairs) > 0 {
		series += "{" + strings.Join(pairs, ",") + "}"
	}
	g.text = fmt.Appendf(g.text, "%s %d\n", series, sample)
}
