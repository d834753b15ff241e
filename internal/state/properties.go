package state

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/internal/persist"
)

// Property is the value that a node has for one target of a constraint.
type Property struct {
	Value string
	Set   bool
}

// Lookup implements [constraint.Subject], for a constraint that has one target.
func (p *Property) Lookup(constraint.Target) (string, bool) { return p.Value, p.Set }

// propertyPage has the columns of one page of nodes, for the targets that have been asked for. Nodes have far
// more attributes than constraints ever read, so each column is made by its first reader, and no commit pays
// for it. States share a propertyPage for as long as constraints cannot tell its nodes in them apart.
type propertyPage struct {
	columns atomic.Pointer[[]propertyColumn] // the newest first
}

type propertyColumn struct {
	target constraint.Target
	values []persist.Alike[Property]
}

// These bound the memory that readers can make a page keep.
const (
	maxPropertyColumns = 32
	maxPackedValue     = 64
)

// Properties returns the values that the nodes of a page, which must have one, have for a target.
func (c *Columns) Properties(page int, target constraint.Target) []persist.Alike[Property] {
	held := &(*c.properties.Find(page)).columns
	columns := orZero(held.Load())
	for i := range columns {
		if columns[i].target == target {
			return columns[i].values
		}
	}
	target.Key = strings.Clone(target.Key)
	added := propertyColumn{target, c.readProperties(page, target)}
	columns = append([]propertyColumn{added}, columns[:min(len(columns), maxPropertyColumns-1)]...)
	held.Store(&columns) // if another reader's column is lost, it is made again
	return added.values
}

func (c *Columns) readProperties(page int, target constraint.Target) (values []persist.Alike[Property]) {
	positionOf := make(map[Property]int, persist.PageSize)
	for nodeIndex := range persist.Positions(page, c.IDs.Mask(page)) {
		var property Property
		property.Value, property.Set = c.SubjectAt(nodeIndex).Lookup(target)
		position, seen := positionOf[property]
		if !seen {
			position = len(values)
			positionOf[property] = position
			values = append(values, persist.Alike[Property]{Value: property})
		}
		values[position].Mask |= 1 << (nodeIndex % persist.PageSize)
	}
	return packed(values)
}

// packed copies the values side by side. Left in their nodes' maps, each would cost a reader a cache miss.
func packed(values []persist.Alike[Property]) []persist.Alike[Property] {
	var joined strings.Builder
	for i := range values {
		if text := values[i].Value.Value; len(text) <= maxPackedValue {
			joined.WriteString(text)
		}
	}
	rest := joined.String()
	for i := range values {
		if text := &values[i].Value.Value; len(*text) <= maxPackedValue {
			*text, rest = rest[:len(*text)], rest[len(*text):]
		}
	}
	return slices.Clone(values)
}

// renewProperties drops the columns of the page of a node that has come, gone or changed.
func (c *Columns) renewProperties(nodeIndex int) {
	page := nodeIndex / persist.PageSize
	c.properties = c.properties.SetOrDelete(page, new(propertyPage), c.IDs.Mask(page) != 0)
}

// dumpProperties lists the pages, and any column that is out of date. Which columns a page has is up to its readers.
func (c *Columns) dumpProperties(add func(string, ...any)) {
	for page, held := range c.properties.All() {
		add("properties of page %d", page)
		for _, column := range orZero((*held).columns.Load()) {
			if !slices.Equal(column.values, c.readProperties(page, column.target)) {
				add("properties of page %d: %v is out of date", page, column.target)
			}
		}
	}
}
