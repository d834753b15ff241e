package storetest

import (
	"flag"
	"log"
	"os"
	"strconv"
	"testing"

	"github.com/shoenig/test/must"
)

// TestMain seeds rapid and keeps its failure files out of the tree. Flags and the environment win.
func TestMain(m *testing.M) {
	for _, d := range []struct{ flag, env, value string }{
		{"rapid.seed", "RAPID_SEED", "1"},
		{"rapid.checks", "RAPID_CHECKS", "5"},
		{"rapid.nofailfile", "RAPID_NOFAILFILE", "true"},
	} {
		if _, set := os.LookupEnv(d.env); !set {
			if err := flag.Set(d.flag, d.value); err != nil {
				log.Fatal(err)
			}
		}
	}
	m.Run()
}

// checks returns -rapid.checks, so that one flag also lengthens the tests that rapid does not drive.
func checks(t *testing.T) int {
	n, err := strconv.Atoi(flag.Lookup("rapid.checks").Value.String())
	must.NoError(t, err)
	return n
}
