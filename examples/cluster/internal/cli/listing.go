package cli

import "github.com/spf13/cobra"

// listing returns a command that takes no argument, and prints what a path lists as a table or as JSON.
func listing[Item any](a *app, use, short, path string, heading row, rowOf func(Item) row) *cobra.Command {
	c := a.jsonFlag(&cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions})
	c.RunE = func(c *cobra.Command, _ []string) error {
		items, err := get[[]Item](c.Context(), a, path, query{"namespace": a.namespace})
		if err != nil {
			return err
		}
		if a.json {
			return a.out.json(items)
		}
		rows := []row{heading}
		for _, item := range items {
			rows = append(rows, rowOf(item))
		}
		return a.out.table(rows)
	}
	return c
}
