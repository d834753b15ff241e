package statestore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"github.com/hashicorp/go-memdb"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// IndexName names an [Index].
type IndexName string

// Index is an index of your own over the rows, for [MemDBWith].
type Index struct {
	Name IndexName
	// Values returns what to list a row under, or nothing to leave it out. It may be asked of any row
	// at any time, from any goroutine, and must always give the same answer.
	Values func(Row) []string
}

// Lookup yields the rows that an index lists under a value, in the order of their keys. It is
// [volume.NotFound] unless the store's backend came from [MemDBWith], with an index of that name.
func (v *View) Lookup(index IndexName, value string) (iter.Seq[Row], error) {
	backend, isMemDB := v.state().Backend().(adaptedBackend).backend.(*memBackend)
	if !isMemDB || !hasIndex(backend.base, index) {
		return nil, &volume.Refusal{Reason: volume.NotFound, Detail: fmt.Sprintf("the backend has no index named %.64q", index)}
	}
	return func(yield func(Row) bool) {
		for stored := range objectsIn[*Change](infallible(backend.merge().Txn(false).Get(listedTable, schemaName(index), value))) {
			if !yield(stored.Row) {
				return
			}
		}
	}, nil
}

// listedTable has a [*Change] for each row that some [Index] lists. It exists only if there is an Index.
const listedTable = "listed"

func listedSchema(indexes map[string]*memdb.IndexSchema) *memdb.TableSchema {
	const primary = "id" // as go-memdb requires
	indexes[primary] = &memdb.IndexSchema{Name: primary, Unique: true, Indexer: keyIndexer[*Change](func(c *Change) string { return c.Key })}
	return &memdb.TableSchema{Name: listedTable, Indexes: indexes}
}

func hasIndex(db *memdb.MemDB, name IndexName) bool {
	listed := db.DBSchema().Tables[listedTable]
	return listed != nil && listed.Indexes[schemaName(name)] != nil
}

func writeListed(txn *memdb.Txn, schema *memdb.TableSchema, changes []*Change) {
	for _, change := range changes {
		own := *change // the caller's lies in a larger array
		if !own.Delete && isListed(schema, own.Row) {
			infallible(own, txn.Insert(listedTable, &own))
		} else if err := txn.Delete(listedTable, &own); !errors.Is(err, memdb.ErrNotFound) {
			infallible(own, err)
		}
	}
}

func isListed(schema *memdb.TableSchema, row Row) bool {
	for _, index := range schema.Indexes {
		if valuesOf, isOwn := index.Indexer.(hostIndexer); isOwn && len(valuesOf(row)) > 0 {
			return true
		}
	}
	return false
}

// schemaName keeps your program's names clear of "id" and of the suffix "_prefix", to which go-memdb
// gives meanings.
func schemaName(name IndexName) string { return "(" + string(name) + ")" }

func hostIndexSchemas(indexes []Index) (map[string]*memdb.IndexSchema, error) {
	var bad volume.FieldErrors
	schemas := map[string]*memdb.IndexSchema{}
	for i, index := range indexes {
		path, name := fmt.Sprintf("indexes[%d]", i), schemaName(index.Name)
		bad.Add(path+".Name", check.ID(index.Name))
		bad.Add(path+".Name", check.If(schemas[name] != nil, "is another index's"))
		bad.Add(path+".Values", check.If(index.Values == nil, "is required"))
		schemas[name] = &memdb.IndexSchema{Name: name, AllowMissing: true, Indexer: hostIndexer(index.Values)}
	}
	return schemas, bad.Err()
}

// hostIndexer is an index's Values as a [memdb.MultiIndexer].
type hostIndexer func(Row) []string

func (valuesOf hostIndexer) FromObject(object any) (bool, [][]byte, error) {
	var encoded [][]byte
	for _, value := range valuesOf(object.(*Change).Row) {
		encoded = append(encoded, withLength(value))
	}
	return len(encoded) > 0, encoded, nil
}

func (hostIndexer) FromArgs(args ...any) ([]byte, error) { return withLength(args[0].(string)), nil }

// withLength keeps any value from being a prefix of another, whatever bytes it holds.
func withLength(value string) []byte {
	return append(binary.AppendUvarint(nil, uint64(len(value))), value...)
}
