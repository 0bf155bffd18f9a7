package cli

import "github.com/spf13/cobra"

func (env Env) importSales() *cobra.Command { return &cobra.Command{Use: "importSales"} }
