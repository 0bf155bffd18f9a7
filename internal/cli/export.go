package cli

import "github.com/spf13/cobra"

func (env Env) export() *cobra.Command { return &cobra.Command{Use: "export"} }
