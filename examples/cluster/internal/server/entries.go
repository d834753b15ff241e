package server

import (
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/berth/berth/statestore"
)

// entryKind is the first byte of an entry in Raft's log. It is stored, so a new one goes at the end.
type entryKind byte

const (
	// commandsEntry holds a batch of commands. Only earlier releases wrote these.
	commandsEntry entryKind = iota + 1
	// clusterIDEntry holds the ID that the first leader chose.
	clusterIDEntry
	// changesEntry holds the store's entries of one append, each after its length. They share one
	// entry of Raft's so that they share one write to disk, and are committed all or not at all.
	changesEntry
	// drainEntry holds a drainChange.
	drainEntry
)

func encodeClusterID(id uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{byte(clusterIDEntry)}, id)
}

func encodeDrain(change drainChange) ([]byte, error) {
	body, err := json.Marshal(change)
	return append([]byte{byte(drainEntry)}, body...), err
}

func encodeChanges(entries []statestore.Entry) ([]byte, error) {
	data := []byte{byte(changesEntry)}
	for _, entry := range entries {
		encoded, err := entry.MarshalBinary()
		if err != nil {
			return nil, err
		}
		data = binary.AppendUvarint(data, uint64(len(encoded)))
		data = append(data, encoded...)
	}
	return data, nil
}

// decodeChanges takes what follows the kind.
func decodeChanges(body []byte) ([]statestore.Entry, error) {
	var entries []statestore.Entry
	for len(body) > 0 {
		length, width := binary.Uvarint(body)
		if width <= 0 || length > uint64(len(body)-width) {
			return nil, errors.New("its changes are truncated")
		}
		body = body[width:]
		entry, err := statestore.DecodeEntry(body[:length])
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
		body = body[length:]
	}
	return entries, nil
}
