package statestore

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// Storable is the types that your program may keep for itself, and that can hold secrets or mount flags.
type Storable interface {
	volume.Spec | volume.Template | volume.Request | []volume.Request | claims.Alloc | claims.Group
}

// EncodeValue returns a versioned, checksummed encoding of a value, with its secrets and mount flags
// in the clear. Use it to store one, since JSON redacts those. Every later release can decode it.
func EncodeValue[T Storable](value T) []byte {
	return wire.Value.Encode(func(w *wire.Coder) { wire.KindAndValue(w, &value) })
}

// DecodeValue undoes [EncodeValue]. It has the same errors as [DecodeCommands], and refuses a value
// of another type.
func DecodeValue[T Storable](data []byte) (T, error) {
	var value, zero T
	err := wire.Value.Decode(data, func(w *wire.Coder) { wire.KindAndValue(w, &value) })
	if err != nil {
		return zero, err
	}
	return value, nil
}
