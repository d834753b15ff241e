package specfile

import (
	"encoding"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// block reads the keys of an object. Its methods note problems and carry on, with a zero value.
//
// Their target is the path of the field in a [volume.Spec] or a [Group], as validation names it, from the
// block's own. Keys match in any letter case, but for those of a map, which are the user's.
type block struct {
	*decoder
	at     place
	target string
	fields []field
	known  []string // the keys asked for
}

// decoder is what the blocks of one file share.
type decoder struct {
	problems
	warnings []Warning
	sources  sources
}

func (d *decoder) warn(at place, text string) {
	d.warnings = append(d.warnings, at.warning(d.file, text))
}

// take returns the fields that have a key, and the place of the first, or of the block if none has.
func (b *block) take(key, target string) ([]field, place) {
	b.known = append(b.known, key)
	var found []field
	for _, f := range b.fields {
		if f.sets(key) {
			found = append(found, f)
		}
	}
	at := b.at.namedChild(key, b.at.line)
	if len(found) > 0 {
		at.line = found[0].line
	}
	if target != "" {
		b.sources.places[b.target+target] = at
	}
	return found, at
}

func (b *block) has(key string) bool {
	return slices.ContainsFunc(b.fields, func(f field) bool { return f.sets(key) })
}

// drop removes a key that is not to be read, nor offered in an error, and says where it was.
func (b *block) drop(key string) (at place, found bool) {
	first := slices.IndexFunc(b.fields, func(f field) bool { return f.sets(key) })
	if first >= 0 {
		at = b.at.namedChild(key, b.fields[first].line)
	}
	b.fields = slices.DeleteFunc(b.fields, func(f field) bool { return sameKey(f.key, key) })
	return at, first >= 0
}

// refuseRest reports the keys that were not asked for.
func (b *block) refuseRest() {
	for _, f := range b.fields {
		isKnown := slices.ContainsFunc(b.known, func(key string) bool { return sameKey(f.key, key) })
		if isKnown || b.full() {
			continue
		}
		at := b.at.of(f)
		if !f.stray && misspells(f.key, b.known) {
			at = b.at.namedChild(f.key, f.line)
		}
		problem := "is not a known key"
		if at.key == b.at.key {
			problem = "has a stray value or an unknown key"
		}
		b.add(at, problem+": use "+strings.Join(b.known, ", "))
	}
	b.fields = nil // so that none is reported twice
}

// single returns the one value that a key's fields give, or null.
func (b *block) single(fields []field, at place) value {
	var first value
	for _, f := range fields {
		switch {
		case !f.value.scalar():
			b.add(at.on(f.line), "must be a string, a number or a boolean")
		case first.shape == null:
			first, first.line = f.value, f.line
		case f.value.text != first.text:
			b.add(at.on(f.line), fmt.Sprintf("has another value on line %d", first.line))
		}
	}
	return first
}

func (b *block) scalar(key, target string) (value, place) {
	fields, at := b.take(key, target)
	return b.single(fields, at), at
}

func (b *block) text(key, target string) string {
	v, _ := b.scalar(key, target)
	return v.text
}

func (b *block) enum(key, target string, into encoding.TextUnmarshaler) {
	if v, at := b.scalar(key, target); v.text != "" {
		if err := into.UnmarshalText([]byte(strings.ToLower(strings.TrimSpace(v.text)))); err != nil {
			b.add(at, err.Error())
		}
	}
}

func (b *block) size(key, target string) int64 {
	v, at := b.scalar(key, target)
	bytes, problem := parseSize(v)
	if problem != "" {
		b.add(at, problem)
	}
	return bytes
}

func (b *block) boolean(key, target string) bool {
	v, at := b.scalar(key, target)
	word := strings.ToLower(strings.TrimSpace(v.text))
	if v.shape != null && word != "true" && word != "false" {
		b.add(at, "must be true or false")
	}
	return word == "true"
}

func (b *block) integer(key, target string, fallback int) int {
	v, at := b.scalar(key, target)
	if v.shape == null {
		return fallback
	}
	n, err := strconv.Atoi(strings.TrimSpace(v.text))
	if err != nil {
		b.add(at, "must be a whole number")
	}
	return n
}

// redacted is what encoding/json writes in the place of mount flags.
const redacted = "[redacted]"

func (b *block) mountFlags(key, target string) volume.MountFlags {
	fields, at := b.take(key, target)
	if len(fields) > 1 {
		b.add(at.on(fields[1].line), fmt.Sprintf("is already set on line %d", at.line))
	}
	var texts []string
	for _, f := range fields {
		for _, item := range f.value.each() {
			if !item.scalar() {
				b.add(at.on(item.line), "must be a list of strings")
			}
			if item.text == redacted {
				b.add(at.on(item.line), "was redacted when it was written: give the flags again")
			}
			texts = append(texts, item.text)
		}
	}
	return volume.NewMountFlags(texts...)
}

// objects returns a key's objects, whether the key repeats or has a list.
func (b *block) objects(key, target string) ([]value, place) {
	fields, at := b.take(key, target)
	var objects []value
	for _, f := range fields {
		for _, item := range f.value.each() {
			if item.shape == object {
				objects = append(objects, item)
			} else {
				b.add(at.on(item.line), "must be a block: { ... }")
			}
		}
	}
	return objects, at
}

// merged returns a key's objects as one block.
func (b *block) merged(key, target string) *block {
	objects, at := b.objects(key, target)
	inner := &block{decoder: b.decoder, at: at, target: b.target}
	for _, o := range objects {
		inner.fields = append(inner.fields, o.fields...)
	}
	return inner
}

func (b *block) textMap(key, target string) map[string]string {
	return b.merged(key, target).asMap()
}

// asMap reads all of a block's keys, as they are spelled.
func (b *block) asMap() map[string]string {
	var keys []string
	byKey := map[string][]field{}
	for _, f := range b.fields {
		if f.value.shape == null {
			continue
		}
		if byKey[f.key] == nil {
			keys = append(keys, f.key)
		}
		byKey[f.key] = append(byKey[f.key], f)
	}
	b.fields = nil // none is left to refuse
	if len(keys) == 0 {
		return nil
	}
	texts := make(map[string]string, len(keys))
	for _, key := range keys {
		texts[key] = b.single(byKey[key], b.at.of(byKey[key][0])).text
	}
	return texts
}

// repeated reads each of a key's objects as an entry of a list.
func repeated[T any](b *block, key, target string, read func(*block) T) []T {
	objects, at := b.objects(key, target)
	if problem := check.Count(len(objects), check.MaxEntries); problem != "" {
		b.add(at, problem)
		return nil
	}
	var entries []T
	for i, o := range objects {
		entry := &block{decoder: b.decoder, at: at.on(o.line), target: fmt.Sprintf("%s%s[%d]", b.target, target, i), fields: o.fields}
		b.sources.places[entry.target] = entry.at
		entries = append(entries, read(entry))
		entry.refuseRest()
	}
	return entries
}
