package cli

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var longFlag = regexp.MustCompile(`(?m)(^| )--([a-z])`)

// acceptSingleDashes gives cobra the arguments with -type spelled as --type, and has help and
// completion spell flags with one dash.
func acceptSingleDashes(root *cobra.Command, args []string) {
	args = append([]string{}, args...)
	completing := len(args) > 0 && slices.Contains([]string{cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd}, args[0])
	valued := valuedFlags(root, map[string]bool{})
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		word, atCursor := args[i], completing && i == len(args)-1
		if !strings.HasPrefix(word, "-") {
			continue
		}
		if !strings.HasPrefix(word, "--") && (len(word) > 2 || atCursor) {
			args[i] = "-" + word
			if atCursor {
				root.SetOut(singleDashes{root.OutOrStdout()})
			}
		}
		if valued[strings.TrimLeft(word, "-")] {
			i++ // a value, whatever it begins with
		}
	}
	root.SetArgs(args)

	help := root.HelpFunc()
	root.SetHelpFunc(func(c *cobra.Command, args []string) {
		c.SetOut(singleDashes{c.OutOrStdout()})
		help(c, args)
	})
}

// valuedFlags adds the names of the flags that take a value, in all commands.
func valuedFlags(c *cobra.Command, names map[string]bool) map[string]bool {
	c.LocalFlags().VisitAll(func(f *pflag.Flag) { names[f.Name] = f.NoOptDefVal == "" })
	for _, child := range c.Commands() {
		valuedFlags(child, names)
	}
	return names
}

// singleDashes rewrites --flag as -flag. Cobra never splits a flag between two writes.
type singleDashes struct{ io.Writer }

func (w singleDashes) Write(p []byte) (int, error) {
	_, err := w.Writer.Write(longFlag.ReplaceAll(p, []byte("$1-$2")))
	return len(p), err
}
