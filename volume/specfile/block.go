package specfile

import (
	"encoding"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/check"
)

// block reads the keys of an object. Its methods note problems and carry on, with a zero value.
//
// Their target is the path of the field in a [volume.Spec], as validation names it, from the block's own.
type block struct {
	*decoder
	at     place
	target string
	fields []field
	known  []string // the keys asked for
}

// decoder is what the blocks of one file share.
type decoder struct {
	*problems
	sources map[string]place // where each field of the spec came from, or would have
}

// take returns the fields that have a key, and the place of the first, or of the block if none has.
func (b *block) take(key, target string) ([]field, place) {
	b.known = append(b.known, key)
	var found []field
	for _, f := range b.fields {
		if f.key == key && f.value.shape != null {
			found = append(found, f)
		}
	}
	at := b.at.namedChild(key, b.at.line)
	if len(found) > 0 {
		at.line = found[0].line
	}
	if target != "" {
		b.sources[b.target+target] = at
	}
	return found, at
}

// refuseRest reports the keys that were not asked for.
func (b *block) refuseRest() {
	for _, f := range b.fields {
		if slices.Contains(b.known, f.key) || b.full() {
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

func (b *block) texts(key, target string) []string {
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
			texts = append(texts, item.text)
		}
	}
	return texts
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
	inner := b.merged(key, target)
	var keys []string
	byKey := map[string][]field{}
	for _, f := range inner.fields {
		if f.value.shape == null {
			continue
		}
		if byKey[f.key] == nil {
			keys = append(keys, f.key)
		}
		byKey[f.key] = append(byKey[f.key], f)
	}
	if len(keys) == 0 {
		return nil
	}
	texts := make(map[string]string, len(keys))
	for _, key := range keys {
		texts[key] = b.single(byKey[key], inner.at.of(byKey[key][0])).text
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
		b.sources[entry.target] = entry.at
		entries = append(entries, read(entry))
		entry.refuseRest()
	}
	return entries
}
