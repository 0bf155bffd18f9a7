package cli

import "github.com/spf13/cobra"

func (env Env) retry() *cobra.Command { return &cobra.Command{Use: "retry"} }

func (env Env) replay() *cobra.Command { return &cobra.Command{Use: "replay"} }
