package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/cluster"
)

// deleting returns a command that deletes one thing by its name.
func (a *app) deleting(short string, remove func(*client.Client, context.Context, string) error) *cobra.Command {
	return a.command("delete NAME", short, func(ctx context.Context, c *client.Client, args []string) error {
		return remove(c, ctx, args[0])
	})
}

// showAll prints a result that is a document of its own, as YAML unless JSON is asked for.
func showAll[T any](a *app, value T, err error) error {
	if err != nil {
		return err
	}
	a.output = cmp.Or(a.output, "yaml")
	return show(a, value, nil)
}

func (a *app) organizations() *cobra.Command {
	list := a.command("list", "List your organizations", func(ctx context.Context, c *client.Client, _ []string) error {
		organizations, err := client.All(c.Organizations(ctx))
		return table(a, organizations, err, "NAME,ADDRESS POOLS,DESCRIPTION", func(o client.Organization) []string {
			return []string{o.Name, strconv.Itoa(len(o.AddressPools)), o.Description}
		})
	})
	get := a.command("get NAME", "Show an organization", func(ctx context.Context, c *client.Client, args []string) error {
		organization, err := c.GetOrganization(ctx, args[0])
		return showAll(a, organization, err)
	})
	var description, management string
	var pools []string
	var set *cobra.Command
	set = a.command("set NAME", "Create an organization, or change the settings that you give",
		func(ctx context.Context, c *client.Client, args []string) error {
			organization, err := c.GetOrganization(ctx, args[0])
			if err != nil && client.Reason(err) != client.ReasonNotFound {
				return err
			}
			if organization.Name = args[0]; set.Flags().Changed("description") {
				organization.Description = description
			}
			if set.Flags().Changed("management-cluster") {
				organization.ManagementCluster = management
			}
			if set.Flags().Changed("address-pool") {
				if organization.AddressPools, err = parseAddressPools(pools); err != nil {
					return err
				}
			}
			organization, err = c.SetOrganization(ctx, organization)
			return showAll(a, organization, err)
		})
	set.Aliases = []string{"create"}
	set.Flags().StringVar(&description, "description", "", "Any text.")
	set.Flags().StringVar(&management, "management-cluster", "",
		"Where its new clusters go, unless their files say. With none, each goes where there is most room.")
	set.Flags().StringSliceVar(&pools, "address-pool", nil,
		"USE=RANGE/SIZE, such as pods=10.128.0.0/10/18. USE is pods, services or vpc. The pools that you give replace all earlier ones.")
	return group("org", "Manage organizations", list, get, set,
		a.deleting("Delete an organization that has no clusters, with its tokens, secrets and accounts",
			(*client.Client).DeleteOrganization))
}

func parseAddressPools(texts []string) ([]client.AddressPool, error) {
	var pools []client.AddressPool
	for _, text := range texts {
		use, rest, _ := strings.Cut(text, "=")
		at := strings.LastIndex(rest, "/")
		size, err := strconv.Atoi(rest[at+1:])
		if err != nil || strings.Count(rest, "/") != 2 {
			return nil, fmt.Errorf("--address-pool %q must be USE=RANGE/SIZE, such as pods=10.128.0.0/10/18", text)
		}
		pools = append(pools, client.AddressPool{Use: use, Range: rest[:at], Size: size})
	}
	return pools, nil
}

func (a *app) tokens() *cobra.Command {
	var operators bool
	var request client.NewToken
	create := a.command("create NAME", "Create an API token, and print it; it cannot be shown again",
		func(ctx context.Context, c *client.Client, args []string) error {
			request.Name = args[0]
			token, err := c.CreateToken(ctx, request)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.log, "The token %s has the role %s, and expires at %s.\n",
				token.ID, token.Role, token.ExpiresAt.UTC().Format(time.RFC3339))
			return show(a, token, func(w io.Writer) { fmt.Fprintln(w, token.Secret) })
		})
	create.Flags().StringVar((*string)(&request.Role), "role", "", "viewer, editor or admin of the organization, or operator.")
	create.Flags().StringVar(&request.TTL, "ttl", "", "How long it lasts, such as 720h, up to a year. Default: 90 days.")
	_ = create.MarkFlagRequired("role")
	list := a.command("list", "List API tokens", func(ctx context.Context, c *client.Client, _ []string) error {
		tokens, err := client.All(c.Tokens(ctx, client.Scope(operators)))
		return table(a, tokens, err, "ID,NAME,ROLE,STATE,CREATED BY", func(t client.Token) []string {
			state := cmp.Or(yesIf(t.RevokedAt != nil, "revoked"),
				yesIf(time.Now().After(t.ExpiresAt), "expired"), left(t.ExpiresAt)+" left")
			return []string{t.ID, t.Name, string(t.Role), state, t.CreatedBy}
		})
	})
	revoke := a.command("revoke ID", "Revoke an API token", func(ctx context.Context, c *client.Client, args []string) error {
		return c.RevokeToken(ctx, client.Scope(operators), args[0])
	})
	for _, cmd := range []*cobra.Command{list, revoke} {
		cmd.Flags().BoolVar(&operators, "operators", false, "The operators' tokens, and not the organization's.")
	}
	return group("token", "Manage API tokens", create, list, revoke)
}

func (a *app) secrets() *cobra.Command {
	var shared bool
	var path string
	set := a.command("set NAME", "Store a secret: typed in, from standard input, or from a file",
		func(ctx context.Context, c *client.Client, args []string) error {
			value, err := a.readSecret(path)
			if err != nil {
				return err
			}
			return c.SetSecret(ctx, client.Scope(shared), args[0], value)
		})
	set.Flags().StringVarP(&path, "file", "f", "", "Store this file as it is. From standard input, one line break at the end is dropped.")
	cmd := group("secret", "Manage the secrets that cluster files name", set,
		a.command("list", "List secrets, without their values", func(ctx context.Context, c *client.Client, _ []string) error {
			secrets, err := client.All(c.Secrets(ctx, client.Scope(shared)))
			return table(a, secrets, err, "NAME,CHANGED", func(s client.Secret) []string {
				return []string{s.Name, ago(s.UpdatedAt) + " ago" + yesIf(s.AllowedInClusters, ", allowed in clusters")}
			})
		}),
		a.command("allow NAME", "Let templates put a shared secret into clusters, whose users can then read it",
			func(ctx context.Context, c *client.Client, args []string) error {
				return c.AllowSecretInClusters(ctx, strings.TrimPrefix(args[0], cluster.SharedPrefix), true)
			}),
		a.command("disallow NAME", "Keep a shared secret out of the clusters that do not have it yet",
			func(ctx context.Context, c *client.Client, args []string) error {
				return c.AllowSecretInClusters(ctx, strings.TrimPrefix(args[0], cluster.SharedPrefix), false)
			}),
		a.command("delete NAME", "Delete a secret that nothing refers to",
			func(ctx context.Context, c *client.Client, args []string) error {
				return c.DeleteSecret(ctx, client.Scope(shared), args[0])
			}))
	cmd.PersistentFlags().BoolVar(&shared, "shared", false,
		"The installation's secrets, which templates and defaults name as shared/NAME. For operators.")
	return cmd
}

func (a *app) readSecret(path string) (value string, err error) {
	if path == "" {
		value, err = a.askSecret("Value: ")
	} else {
		var data []byte
		data, err = a.read(path)
		value = string(data)
	}
	if err == nil && !utf8.ValidString(value) {
		err = errors.New("a secret is UTF-8 text; encode anything else with base64")
	}
	return value, err
}
