package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// withTwoDashes returns the arguments with a flag such as -type spelled as --type, which is how cobra takes it.
func withTwoDashes(root *cobra.Command, args []string) []string {
	args = append([]string{}, args...) // given nil, cobra would read the process's own
	valued := valuedFlags(root, map[string]bool{})
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		word := args[i]
		if !strings.HasPrefix(word, "-") {
			continue
		}
		if !strings.HasPrefix(word, "--") && len(word) > 2 {
			args[i] = "-" + word
		}
		if valued[strings.TrimLeft(word, "-")] {
			i++ // a value, whatever it begins with
		}
	}
	return args
}

// valuedFlags adds the names of the flags that take a value, in all commands.
func valuedFlags(c *cobra.Command, names map[string]bool) map[string]bool {
	c.LocalFlags().VisitAll(func(f *pflag.Flag) { names[f.Name] = f.NoOptDefVal == "" })
	for _, child := range c.Commands() {
		valuedFlags(child, names)
	}
	return names
}
