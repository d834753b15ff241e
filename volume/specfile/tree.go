package specfile

// maxDepth bounds nesting. The deepest file that means anything has 9 levels.
const maxDepth = 32

const tooDeep = "is nested more than 32 levels deep"

var newline = []byte("\n")

// value is what HCL and JSON are both read into.
type value struct {
	shape  shape
	line   int
	text   string  // of a string, a boolean, or a number as it was written
	items  []value // of a list
	fields []field // of an object, in order; a key may repeat
}

type field struct {
	position
	key   string
	value value
	// stray says that the key may be a value that slipped out of its place, so no error names it.
	stray bool
}

func (f field) sets(key string) bool { return sameKey(f.key, key) && f.value.shape != null }

type shape uint8

const (
	null shape = iota // JSON's, which is as if the key were left out
	word              // a string or a boolean
	number
	list
	object
)

func (v value) scalar() bool { return v.shape == word || v.shape == number }

// each returns the items of a list, or any other value as a list of one.
func (v value) each() []value {
	if v.shape == list {
		return v.items
	}
	return []value{v}
}
