package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/resource"
)

func (a *app) audit() *cobra.Command {
	var filter client.AuditFilter
	var since string
	var limit int
	var export bool
	var cmd *cobra.Command
	cmd = a.command("audit", "Show who did what, the newest last", func(ctx context.Context, c *client.Client, _ []string) (err error) {
		if filter.Since, err = parseSince(since); err != nil {
			return err
		}
		if limit < 0 || export && (cmd.Flags().Changed("limit") || a.output != "") {
			return errors.New("--limit cannot be negative, and --export takes neither --limit nor --output")
		} else if export {
			return a.exportEvents(c.AuditEvents(ctx, filter))
		}
		events := []client.AuditEvent{}
		for event, err := range c.AuditEvents(ctx, filter) {
			if err != nil {
				return err
			} else if len(events) == limit && limit > 0 {
				fmt.Fprintf(a.log, "There are more than %d events. Give --limit 0 for all.\n", limit)
				break
			}
			events = append(events, event)
		}
		slices.Reverse(events)
		return table(a, events, nil, "TIME,ACTOR,FROM,ACTION,ON,OUTCOME,DETAIL", func(e client.AuditEvent) []string {
			on := strings.Trim(yesIf(bool(filter.Scope), e.Organization)+"/"+cmp.Or(e.Cluster, e.Rollout), "/")
			return []string{e.Time.UTC().Format(time.RFC3339), e.Actor, e.Source, e.Action, on, e.Outcome, e.Message}
		})
	})
	flags := cmd.Flags()
	flags.StringVar(&filter.Cluster, "cluster", "", "Show only the events of this cluster, which may have been deleted.")
	flags.StringVar(&filter.Rollout, "rollout", "", "Show only those of this rollout, and of its updates.")
	flags.StringVar(&filter.Actor, "actor", "", "Show only those of this person or token.")
	flags.StringVar((*string)(&filter.Type), "type", "", "Show only those of this type, such as access.denied.")
	flags.StringVar(&since, "since", "", "Show only those of the last 24h or 7d, or since a date or a time such as 2027-01-31T12:00:00Z.")
	flags.IntVar(&limit, "limit", 1000, "The most to show. 0 is all.")
	flags.BoolVar(&export, "export", false, "Print all that match as JSON lines, the newest first.")
	flags.BoolVarP((*bool)(&filter.Scope), "all-orgs", "A", false,
		"Show every organization's, and the installation's own. Only operators can.")
	return cmd
}

func (a *app) exportEvents(events iter.Seq2[client.AuditEvent, error]) error {
	for event, err := range events {
		if err == nil {
			err = json.NewEncoder(a.out).Encode(event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func parseSince(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	} else if span, err := resource.ParseSpan(text); err == nil && span > 0 {
		return time.Now().Add(-span), nil
	}
	moment, err := resource.ParseMoment(text)
	if err != nil {
		return moment, fmt.Errorf("--since %q must be a duration such as 24h or 7d, a date, or a time such as 2027-01-31T12:00:00Z", text)
	}
	return moment, nil
}
