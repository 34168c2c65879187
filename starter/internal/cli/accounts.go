package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
)

func (a *app) cloudAccounts() *cobra.Command {
	var path string
	set := a.command("set", "Make or replace a cloud account, from a file", func(ctx context.Context, c *client.Client, _ []string) error {
		data, err := a.read(path)
		if err != nil {
			return err
		}
		account, problems := document.Decode[client.CloudAccount](data)
		if problems.Merge(cluster.ValidateName("name", account.Name)); len(problems) > 0 {
			return fmt.Errorf("%s:\n%w", path, problems)
		}
		account, err = c.SetCloudAccount(ctx, account)
		return showAll(a, account, err)
	})
	set.Aliases = []string{"create"}
	return group("cloud-account", "Manage the accounts through which clusters use a provider",
		fileFlag(set, &path, "A file with name, provider, and identity or variables."),
		a.command("list", "List cloud accounts", func(ctx context.Context, c *client.Client, _ []string) error {
			accounts, err := client.All(c.CloudAccounts(ctx))
			return table(a, accounts, err, "NAME,PROVIDER,IDENTITY,VARIABLES", func(account client.CloudAccount) []string {
				identity := yesIf(account.Identity.Name != "", account.Identity.Kind+"/"+account.Identity.Name)
				return []string{account.Name, account.Provider, identity, strings.Join(slices.Sorted(maps.Keys(account.Variables)), ", ")}
			})
		}),
		a.command("get NAME", "Show a cloud account", func(ctx context.Context, c *client.Client, args []string) error {
			account, err := c.CloudAccount(ctx, args[0])
			return showAll(a, account, err)
		}),
		a.deleting("Delete a cloud account that no cluster uses", (*client.Client).DeleteCloudAccount))
}
