package server

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/specfile"
)

// request is an HTTP request whose body has been read, so that it can be forwarded more than once.
type request struct {
	*http.Request
	body []byte
}

// bodyName is what errors call a file that was sent with no name.
const bodyName = "body"

func invalid(field, problem string) error {
	return volume.FieldErrors{{Path: field, Problem: problem}}.Err()
}

// decode reads a JSON body. A key that is not known is an error.
func (r *request) decode(into any) error {
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err != nil {
		return invalid("body", "is not the JSON expected: "+err.Error())
	}
	_, err = decoder.Token()
	if !errors.Is(err, io.EOF) {
		return invalid("body", "goes on after its JSON")
	}
	return nil
}

// setters takes the values of a query's parameters, by name.
type setters map[string]func(string) error

// parameters reads the query. One that is not known is an error, since a misspelt namespace or
// filter would otherwise select the wrong volumes.
func (r *request) parameters(known setters) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return invalid("query", "is malformed: "+err.Error())
	}
	delete(query, forwarded)
	var bad volume.FieldErrors
	for _, name := range slices.Sorted(maps.Keys(query)) {
		set, ok := known[name]
		if !ok {
			bad.Add(name, "is not a parameter of this call")
			continue
		}
		for _, value := range query[name] {
			bad.Nest(name, set(value))
		}
	}
	return bad.Err()
}

func text[T ~string](into *T) func(string) error {
	return func(value string) error {
		*into = T(value)
		return nil
	}
}

func word(into encoding.TextUnmarshaler) func(string) error {
	return func(value string) error { return into.UnmarshalText([]byte(value)) }
}

func boolean(into *bool) func(string) error {
	return func(value string) (err error) {
		*into, err = strconv.ParseBool(value)
		if err != nil {
			return errors.New("must be true or false")
		}
		return nil
	}
}

func number(into *uint64) func(string) error {
	return func(value string) (err error) {
		*into, err = strconv.ParseUint(value, 10, 64)
		if err != nil {
			return errors.New("must be a whole number")
		}
		return nil
	}
}

// optionalNumber leaves the pointer nil if the parameter is not given.
func optionalNumber(into **uint64) func(string) error {
	return func(value string) error {
		*into = new(uint64)
		return number(*into)(value)
	}
}

// count reads a number that is small enough for an int on any machine.
func count(into *int) func(string) error {
	return func(value string) error {
		n, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return errors.New("must be a whole number")
		}
		*into = int(n)
		return nil
	}
}

func size(into *int64) func(string) error {
	return func(value string) (err error) {
		*into, err = specfile.ParseSize(value)
		return err
	}
}

// ago reads a duration, and gives the time that long before now.
func ago(into *time.Time) func(string) error {
	return func(value string) error {
		age, err := time.ParseDuration(value)
		if err != nil || age < 0 {
			return errors.New("must be a duration in hours, minutes or seconds, such as 720h or 10m")
		}
		*into = time.Now().Add(-age)
		return nil
	}
}

// each collects a parameter that repeats.
func each[T ~string](into *[]T) func(string) error {
	return func(value string) error {
		*into = append(*into, T(value))
		return nil
	}
}

// label reads a filter's one KEY=VALUE.
func label(into *volume.Label) func(string) error {
	return func(pair string) error {
		if *into != (volume.Label{}) {
			return errors.New("can be given only once")
		}
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return errors.New("must be KEY=VALUE")
		}
		*into = volume.Label{Key: key, Value: value}
		return nil
	}
}

// pairs collects a KEY=VALUE that repeats.
func pairs(into *map[string]string) func(string) error {
	return func(pair string) error {
		var entry volume.Label
		err := label(&entry)(pair)
		if err != nil {
			return err
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[entry.Key] = entry.Value
		return nil
	}
}
