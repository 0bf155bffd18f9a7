package cli

import "github.com/spf13/cobra"

func (env Env) status() *cobra.Command { return &cobra.Command{Use: "status"} }

func (env Env) orders() *cobra.Command { return &cobra.Command{Use: "orders"} }

func (env Env) events() *cobra.Command { return &cobra.Command{Use: "events"} }
