package storetest

import (
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/statestore"
)

func TestInvariantsHoldAfterEveryCommand(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		store := statestore.New()
		for _, command := range Commands().Draw(t, "history") {
			if _, err := store.Apply(command); err == nil {
				must.NoError(t, CheckInvariants(store.View()))
			}
		}
	})
}
