package cli

import "github.com/spf13/cobra"

func (env Env) version() *cobra.Command { return &cobra.Command{Use: "version"} }
