// Package cli is the slipway command. Results go to standard output, and progress to standard error.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/platform/version"
)

// An app is one run of the command.
type app struct {
	in       io.Reader
	out, log io.Writer

	server, organization, output string
	// shown is set once a result has been printed.
	shown bool
}

// Run runs the command, and returns its exit code.
func Run(ctx context.Context, args []string, in io.Reader, out, log io.Writer) int {
	a := &app{in: in, out: out, log: &terminalSafe{to: log}}
	root := a.root()
	root.SetArgs(args)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return exitInterrupted
	case errors.Is(err, errChanges):
		return exitChanges
	default:
		a.output = cmp.Or(a.output, outputAmong(args))
		a.fail(err)
		return exitError
	}
}

// outputAmong finds --output on a line that could not be parsed up to there.
func outputAmong(args []string) string {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	output := flags.StringP("output", "o", "", "")
	_ = flags.Parse(args)
	return *output
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use: "slipway", Short: "Create, change and delete Kubernetes clusters, as durable workflows",
		Version: version.Version, SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if !slices.Contains([]string{"", "json", "yaml"}, a.output) {
				return fmt.Errorf("--output is %q; it must be json or yaml", a.output)
			}
			return nil
		},
	}
	root.SetOut(a.out)
	root.SetErr(a.log)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	flags := root.PersistentFlags()
	flags.StringVar(&a.server, "server", "", "The API's address. Default: $SLIPWAY_SERVER, or the one from slipway login.")
	flags.StringVar(&a.organization, "org", "",
		"The organization. Default: $SLIPWAY_ORG, the one from slipway login, the token's only one, or default.")
	flags.StringVarP(&a.output, "output", "o", "", "json or yaml, in place of text for people.")

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Change clusters", []*cobra.Command{
			a.validate(), a.plan(), a.apply(), a.create(), a.importCluster(), a.delete(),
			a.install(), a.retry(), a.cancel(), a.pause(), a.resume(),
		}},
		{"Inspect clusters", []*cobra.Command{
			a.list(), a.get(), a.describe(), a.history(), a.watch(), a.kubeconfig(), a.credential(), a.supportBundle(), a.versions(),
			a.console(),
		}},
		{"Run a fleet", []*cobra.Command{a.fleet(), a.rollouts(), a.freezes(), a.audit(), a.webhooks()}},
		{"Own hosts", []*cobra.Command{a.joinCommand(), a.hosts()}},
		{"Backups", []*cobra.Command{a.backupLocations(), a.backups(), a.restore()}},
		{
			"Teams", []*cobra.Command{
				a.login(), a.logout(), a.whoami(), a.organizations(), a.tokens(), a.secrets(), a.cloudAccounts(), a.templates(),
			},
		},
		{"Management clusters", []*cobra.Command{a.management(), a.move(), a.adopt(), a.release()}},
		{"Run Slipway", []*cobra.Command{a.init(), a.doctor(), a.serve(), a.tunnel(), a.version()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}

// An action is what a command does with a client and its arguments.
type action func(ctx context.Context, c *client.Client, args []string) error

// command returns one that calls the API. The upper-case words of use are its arguments: one in
// brackets may be left out, and one with dots repeated.
func (a *app) command(use, short string, run action) *cobra.Command {
	cmd := a.local(use, short, func(ctx context.Context, args []string) error {
		c, err := a.client()
		if err != nil {
			return err
		}
		if c.Organization == "" {
			// A server that cannot say fails the command itself as well, with more to tell.
			c.Organization, _ = c.OnlyOrganization(ctx)
		}
		return run(ctx, c, args)
	})
	if _, arguments, _ := strings.Cut(use, " "); strings.HasPrefix(arguments, "CLUSTER") {
		cmd.ValidArgsFunction = a.completeCluster
	}
	return cmd
}

// local returns a command that needs no server.
func (a *app) local(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	most := len(strings.Fields(use)) - 1
	least := most - strings.Count(use, "[")
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) < least || len(args) > most && !strings.Contains(use, "...") {
				if cmd.Flags().Lookup("file") != nil && most == 0 && !cmd.Flags().Changed("file") {
					return fmt.Errorf("give the file with -f, as in: %s -f %s", cmd.CommandPath(), args[0])
				}
				if cmd.HasSubCommands() && len(args) > most {
					var names []string
					for _, sub := range cmd.Commands() {
						names = append(names, sub.Name())
					}
					return fmt.Errorf("%s has no command %q; it has %s", cmd.CommandPath(), args[0], strings.Join(names, ", "))
				}
				return usage(cmd)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) },
	}
}

// usage is the error for a wrong number of arguments. It names the required flags, since a value for one is often given without it.
func usage(cmd *cobra.Command) error {
	required := ""
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			required += " --" + f.Name + " " + strings.ToUpper(f.Name)
		}
	})
	return fmt.Errorf("usage: %s%s [flags]", strings.TrimSuffix(cmd.UseLine(), " [flags]"), required)
}

func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Aliases: []string{use + "s"}, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			return cmd.Help()
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

func (a *app) client() (*client.Client, error) {
	saved, err := loadLogin()
	if err != nil {
		return nil, err
	}
	server := cmp.Or(a.server, os.Getenv("SLIPWAY_SERVER"), saved.Server)
	if server == "" {
		return nil, errors.New("there is no server to talk to; run slipway login, or set SLIPWAY_SERVER and SLIPWAY_TOKEN")
	}
	if server, err = serverAddress(server); err != nil {
		return nil, err
	}
	// A saved token goes only to the server that it was saved for.
	if server != saved.Server {
		saved = login{}
	}
	c := &client.Client{
		Server: server, Token: cmp.Or(os.Getenv("SLIPWAY_TOKEN"), saved.Token),
		Organization: cmp.Or(a.organization, os.Getenv("SLIPWAY_ORG"), saved.Organization),
	}
	if saved.OIDC != nil && os.Getenv("SLIPWAY_TOKEN") == "" {
		c.TokenSource = renewing{server}
	}
	return c, nil
}

func serverAddress(text string) (string, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
		return "", fmt.Errorf("the server %q must be an address such as https://slipway.example", text)
	}
	return strings.TrimSuffix(address.String(), "/"), nil
}

func (a *app) completeCluster(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if c, err := a.client(); err == nil && len(args) == 0 {
		clusters, _ := client.All(c.Clusters(cmd.Context(), client.Filter{}))
		for _, cluster := range clusters {
			names = append(names, cluster.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) version() *cobra.Command {
	return a.local("version", "Print the version of this command, and of the server if there is one",
		func(ctx context.Context, _ []string) error {
			versions := struct {
				Client string `json:"client"`
				Server string `json:"server,omitempty"`
			}{Client: version.Version}
			if c, err := a.client(); err == nil {
				versions.Server, _ = c.ServerVersion(ctx)
			}
			return show(a, versions, func(w io.Writer) {
				field(w, "slipway", versions.Client)
				field(w, "server", versions.Server)
			})
		})
}

// Main runs the command as this process.
func Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C ends the process at once.
	context.AfterFunc(ctx, stop)
	code := Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
