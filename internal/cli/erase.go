package cli

import "github.com/spf13/cobra"

func (env Env) erase() *cobra.Command { return &cobra.Command{Use: "erase"} }
