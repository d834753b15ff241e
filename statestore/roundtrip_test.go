package statestore_test

import (
	"reflect"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// The golden files cannot know of a new field. These tests fail if its codec forgets it.

// fill gives every field beneath a value its own contents, so that a field which the encoding drops
// or swaps is noticed.
func fill(v reflect.Value, next *int) {
	*next++
	text := string(rune('a'+*next%26)) + string(rune('a'+*next/26%26))
	switch v.Interface().(type) {
	case volume.Secrets:
		v.Set(reflect.ValueOf(volume.NewSecrets(map[string]string{"secret": text})))
		return
	case volume.MountFlags:
		v.Set(reflect.ValueOf(volume.NewMountFlags(text)))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), next)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), next)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), next)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range 2 {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(key, next)
			fill(value, next)
			v.SetMapIndex(key, value)
		}
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(*next%2 == 0)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(*next))
	default:
		v.SetUint(uint64(*next % 250))
	}
}

// filled returns two filled values of the type of blank, so that each boolean is true in one.
func filled[T any](blank T) (values []T) {
	for start := range 2 {
		v := reflect.New(reflect.TypeOf(blank)).Elem()
		fill(v, &start)
		values = append(values, v.Interface().(T))
	}
	return values
}

// everyCommand returns each type of command, blank and filled.
func everyCommand() (commands []statestore.Command) {
	for _, blank := range statestore.CommandTable {
		commands = append(commands, blank)
		commands = append(commands, filled(blank)...)
	}
	return commands
}

// identical is stricter than must.Eq, which would use the Equal methods that overlook defaults.
func identical[T any](t testing.TB, want, got T) {
	t.Helper()
	must.True(t, reflect.DeepEqual(want, got), must.Sprintf("want %#v\n got %#v", want, got))
}

func encodeCommands(t testing.TB, commands ...statestore.Command) []byte {
	data, err := statestore.EncodeCommands(commands...)
	must.NoError(t, err)
	return data
}

func decodeCommands(t testing.TB, data []byte) []statestore.Command {
	commands, err := statestore.DecodeCommands(data)
	must.NoError(t, err)
	return commands
}

func decodeStep(t testing.TB, data []byte) claims.Step {
	step, err := statestore.DecodeStep(data)
	must.NoError(t, err)
	return step
}

func TestEveryFieldOfEveryCommandIsCoded(t *testing.T) {
	for _, command := range everyCommand() {
		identical(t, []statestore.Command{command}, decodeCommands(t, encodeCommands(t, command)))
	}
}

func TestEveryFieldOfAStepIsCoded(t *testing.T) {
	for _, step := range filled(claims.Step{}) {
		identical(t, step, decodeStep(t, statestore.EncodeStep(step)))
	}
}

func TestACommandIsCodedAlikeThroughAPointerOrAnEmbedding(t *testing.T) {
	type annotated struct{ statestore.Stop }
	stop := statestore.Stop{Alloc: "a"}
	must.Eq(t, encodeCommands(t, stop, stop), encodeCommands(t, &stop, annotated{stop}))
}
