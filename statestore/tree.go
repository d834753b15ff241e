package statestore

import (
	"iter"

	"github.com/berth/berth/internal/persist"
)

type treeBackend struct{ rows persist.Tree[string, Row] }

// Tree returns an empty backend that keeps its rows in a balanced tree.
func Tree() Backend { return treeBackend{} }

func (t treeBackend) Get(key string) (Row, bool) {
	if row := t.rows.Find(key); row != nil {
		return *row, true
	}
	return Row{}, false
}

func (t treeBackend) Scan(from string) iter.Seq2[string, Row] { return t.rows.From(from) }

func (t treeBackend) With(changes []Change) (Backend, error) {
	for _, change := range changes {
		t.rows = t.rows.SetOrDelete(change.Key, change.Row, !change.Delete)
	}
	return t, nil
}
