package cli

import "github.com/spf13/cobra"

func (env Env) doctor() *cobra.Command { return &cobra.Command{Use: "doctor"} }
