package cli

import "github.com/spf13/cobra"

func (env Env) backup() *cobra.Command { return &cobra.Command{Use: "backup"} }

func (env Env) restore() *cobra.Command { return &cobra.Command{Use: "restore"} }
