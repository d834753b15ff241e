package wire

import (
	"errors"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// Value is the format of one value that a program keeps for itself.
var Value = Format{"value", "BRTv"}

var errOtherType = errors.New("is of another type")

// valueKind says what a [Value] holds. The numbers are stored.
type valueKind uint8

const (
	specValue valueKind = iota + 1
	templateValue
	requestValue
	requestsValue
	allocValue
	groupValue
)

// Storable is the types that a [Value] can hold.
type Storable interface {
	volume.Spec | volume.Template | volume.Request | []volume.Request | claims.Alloc | claims.Group
}

// KindAndValue codes a value after its kind, so that it cannot be read as another type.
func KindAndValue[T Storable](c *Coder, value *T) {
	switch value := any(value).(type) {
	case *volume.Spec:
		ofKind(c, specValue, value, Spec)
	case *volume.Template:
		ofKind(c, templateValue, value, template)
	case *volume.Request:
		ofKind(c, requestValue, value, request)
	case *[]volume.Request:
		ofKind(c, requestsValue, value, requests)
	case *claims.Alloc:
		ofKind(c, allocValue, value, Alloc)
	case *claims.Group:
		ofKind(c, groupValue, value, group)
	}
}

func ofKind[T any](c *Coder, want valueKind, value *T, code func(*Coder, *T)) {
	kind := want
	Int(c, &kind)
	if kind != want {
		c.fail(errOtherType)
		return
	}
	code(c, value)
}

func requests(c *Coder, list *[]volume.Request) { List(c, list, request) }

func group(c *Coder, g *claims.Group) {
	defer c.Record("a group").End()
	Int(c, &g.Replicas)
	Int(c, &g.Canaries)
	c.Flags(&g.EveryNode)
	requests(c, &g.Requests)
}
