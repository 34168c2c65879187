package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/document"
)

// A login is what slipway login saves.
type login struct {
	Server       string `json:"server"`
	Token        string `json:"token"`
	Organization string `json:"organization,omitempty"`
	// OIDC is set where Token is an ID token, from a sign-in at the issuer.
	OIDC *session `json:"oidc,omitempty"`
}

func loginPath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "slipway", "login.yaml"), err
}

func loadLogin() (login, error) {
	path, homeless := loginPath()
	data, err := os.ReadFile(path)
	if homeless != nil || errors.Is(err, fs.ErrNotExist) {
		return login{}, nil //nolint:nilerr // with no home folder, nothing was saved
	} else if err != nil {
		return login{}, err
	}
	saved, problems := document.Decode[login](data)
	if len(problems) > 0 {
		return login{}, fmt.Errorf("%s is damaged; run slipway login again", path)
	}
	return saved, nil
}

func (l login) save() (string, error) {
	path, pathErr := loginPath()
	data, err := document.YAML(l)
	if err := errors.Join(pathErr, err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return "", err
	}
	return path, savePrivate(path, data)
}

func (a *app) login() *cobra.Command {
	var token string
	var browser, device bool
	cmd := a.local("login [SERVER]", "Sign in with a token or at the OIDC issuer, and save that with the server's address",
		func(ctx context.Context, args []string) error {
			earlier, _ := loadLogin()
			server, err := serverAddress(cmp.Or(strings.Join(args, ""), a.server, os.Getenv("SLIPWAY_SERVER"), earlier.Server))
			if err != nil {
				return err
			}
			saved := login{Server: server, Organization: a.organization}
			switch {
			case browser || device:
				saved.Token, saved.OIDC, err = a.signIn(ctx, server, device)
			case token == "":
				token, err = a.askSecret("API token or OIDC token (to sign in at the issuer, use --browser or --device): ")
				fallthrough
			default:
				saved.Token = strings.TrimSpace(cmp.Or(token, os.Getenv("SLIPWAY_TOKEN")))
			}
			if err != nil {
				return err
			}
			caller, err := (&client.Client{Server: server, Token: saved.Token}).Caller(ctx)
			if err != nil {
				return err
			}
			if own := slices.Collect(maps.Keys(caller.Roles)); len(own) == 1 {
				saved.Organization = cmp.Or(saved.Organization, own[0])
			}
			path, err := saved.save()
			if err != nil {
				return err
			}
			fmt.Fprintln(a.log, "Saved in", path)
			return a.showCaller(caller)
		})
	cmd.Flags().StringVar(&token, "token", "",
		"The token. Default: it is asked for, or read from standard input, which keeps it out of your shell's history.")
	cmd.Flags().BoolVar(&browser, "browser", false, "Sign in at the server's OIDC issuer, in this machine's browser.")
	cmd.Flags().BoolVar(&device, "device", false, "Sign in at the issuer with a code, in a browser on any machine.")
	cmd.MarkFlagsMutuallyExclusive("token", "browser", "device")
	return cmd
}

func (a *app) logout() *cobra.Command {
	return a.local("logout", "Forget what login saved; the token itself stays valid", func(context.Context, []string) error {
		path, err := loginPath()
		if err != nil {
			return err
		}
		return os.RemoveAll(path)
	})
}

func (a *app) console() *cobra.Command {
	return a.command("console", "Print a link that opens the web console as you; it works once, within an hour",
		func(ctx context.Context, c *client.Client, _ []string) error {
			link, err := c.SignInLink(ctx)
			if err != nil {
				return err
			}
			if c.Organization != "" {
				link.URL += "&next=/orgs/" + url.QueryEscape(c.Organization)
			}
			return show(a, link, func(w io.Writer) { fmt.Fprintln(w, link.URL) })
		})
}

func (a *app) whoami() *cobra.Command {
	return a.command("whoami", "Show who you are to the server, and your roles",
		func(ctx context.Context, c *client.Client, _ []string) error {
			caller, err := c.Caller(ctx)
			if err != nil {
				return err
			}
			return a.showCaller(caller)
		})
}

func (a *app) showCaller(caller client.Caller) error {
	roles := []string{yesIf(caller.Operator, "operator")}
	for _, organization := range slices.Sorted(maps.Keys(caller.Roles)) {
		roles = append(roles, string(caller.Roles[organization])+" in "+organization)
	}
	return show(a, caller, func(w io.Writer) {
		field(w, "Name", caller.Name)
		field(w, "Roles", roles...)
	})
}
