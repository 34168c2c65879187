package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/webhook"
)

func (a *app) webhooks() *cobra.Command {
	var path string
	set := a.command("set", "Make or replace a webhook, from a file", func(ctx context.Context, c *client.Client, _ []string) error {
		data, err := a.read(path)
		if err != nil {
			return err
		}
		w, problems := webhook.Parse(data)
		if len(problems) > 0 {
			return fmt.Errorf("%s:\n%w", path, problems)
		}
		saved, err := c.SetWebhook(ctx, w)
		if w.Format == "slack" {
			// Slack checks no signature.
			saved.SigningSecret = ""
		} else if saved.SigningSecret != "" {
			a.keepOutputPrivate()
			fmt.Fprintln(a.log, "Give signingSecret to the receiver, to check signatures with. It cannot be shown again.")
		}
		return showAll(a, saved, err)
	})
	set.Aliases = []string{"create"}
	return group("webhook", "Manage the addresses that are told of events",
		fileFlag(set, &path, "A file with name and url, and perhaps events, format and secret."),
		a.command("list", "List webhooks", func(ctx context.Context, c *client.Client, _ []string) error {
			all, err := client.All(c.Webhooks(ctx))
			return table(a, all, err, "NAME,URL,FORMAT,EVENTS", func(w client.Webhook) []string {
				address := cmp.Or(w.URL, "in the secret "+w.SecretURL.Name)
				return []string{w.Name, address, cmp.Or(w.Format, "json"), strings.Trim(fmt.Sprint(webhook.Types(w)), "[]")}
			})
		}),
		a.command("test NAME", "Send a webhook an event now", func(ctx context.Context, c *client.Client, args []string) error {
			d, err := c.TestWebhook(ctx, args[0])
			if err != nil {
				return err
			}
			return show(a, d, func(w io.Writer) { fmt.Fprintf(w, "%s answered %s.\n", args[0], d.Result) })
		}),
		a.command("deliveries NAME", "List a webhook's last 100 deliveries",
			func(ctx context.Context, c *client.Client, args []string) error {
				all, err := client.All(c.Deliveries(ctx, args[0]))
				return table(a, all, err, "AGE,EVENT,ON,STATE,ATTEMPTS,LAST RESULT", func(d client.Delivery) []string {
					state := string(d.State) + yesIf(time.Until(d.NextAt) > time.Second, ", next try in "+left(d.NextAt))
					e := d.Event
					return []string{ago(e.Time), string(e.Type), cmp.Or(e.Cluster, e.Rollout), state, strconv.Itoa(d.Attempts), d.Result}
				})
			}),
		a.deleting("Delete a webhook, with its deliveries and the key that Slipway made for it", (*client.Client).DeleteWebhook))
}
