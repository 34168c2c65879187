package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/resource"
)

func (a *app) rollouts() *cobra.Command {
	var state string
	var wave int
	members := a.command("members NAME", "List all of a rollout's clusters",
		func(ctx context.Context, c *client.Client, args []string) error {
			all, err := client.All(c.RolloutMembers(ctx, args[0], client.MemberState(state)))
			if err != nil {
				return err
			}
			return show(a, all, func(w io.Writer) { printMembers(w, all) })
		})
	members.Flags().StringVar(&state, "state", "", "List only those in this state, such as failed.")
	approve := a.steering("approve NAME", "Approve the wave that waits",
		func(ctx context.Context, c *client.Client, args []string) (client.Rollout, error) {
			return c.ApproveRollout(ctx, args[0], wave)
		})
	approve.Flags().IntVar(&wave, "wave", 0, "Refuse unless this is the wave that waits.")
	return group("rollout", "Change many clusters in waves", a.startRollout(), a.listRollouts(),
		a.steering("get NAME", "Show a rollout's waves, and the clusters that run, wait or were left out",
			onRollout((*client.Client).Rollout)),
		members,
		a.command("watch NAME", "Follow a rollout to its end or its halt",
			func(ctx context.Context, c *client.Client, args []string) error {
				r, err := c.Rollout(ctx, args[0])
				if err != nil {
					return err
				}
				return a.followRollout(ctx, c, r)
			}),
		approve,
		a.steering("pause NAME", "Begin no more updates; those that run go on", onRollout((*client.Client).PauseRollout)),
		a.steering("resume NAME", "Let a paused or halted rollout go on", onRollout((*client.Client).ResumeRollout)),
		a.steering("cancel NAME", "End a rollout once its running updates have, and undo nothing",
			onRollout((*client.Client).CancelRollout)),
		a.steering("skip NAME CLUSTER", "Leave a cluster out",
			func(ctx context.Context, c *client.Client, args []string) (client.Rollout, error) {
				return c.SkipMember(ctx, args[0], args[1])
			}),
		a.steering("retry NAME [CLUSTER]", "Try the failed clusters again, or one of them",
			func(ctx context.Context, c *client.Client, args []string) (client.Rollout, error) {
				return c.RetryMembers(ctx, args[0], append(args, "")[1])
			}),
		a.sync())
}

type rolloutCall func(context.Context, *client.Client, []string) (client.Rollout, error)

func onRollout(method func(*client.Client, context.Context, string) (client.Rollout, error)) rolloutCall {
	return func(ctx context.Context, c *client.Client, args []string) (client.Rollout, error) {
		return method(c, ctx, args[0])
	}
}

// steering returns a command that shows the rollout that a call returns.
func (a *app) steering(use, short string, call rolloutCall) *cobra.Command {
	return a.command(use, short, func(ctx context.Context, c *client.Client, args []string) error {
		r, err := call(ctx, c, args)
		if err != nil {
			return err
		}
		return show(a, r, func(w io.Writer) { printRollout(w, r) })
	})
}

func (a *app) listRollouts() *cobra.Command {
	return a.command("list", "List rollouts, newest first", func(ctx context.Context, c *client.Client, _ []string) error {
		all, err := client.All(c.Rollouts(ctx))
		return table(a, all, err, "NAME,STATE,WAVE,CLUSTERS,STARTED BY,AGE", func(r client.Rollout) []string {
			state := string(r.State)
			if r.State == client.RolloutRunning && r.Waves[r.Wave-1].State != resource.WavePending {
				state = string(r.Waves[r.Wave-1].State)
			}
			return []string{r.Name, state, fmt.Sprint(r.Wave, "/", len(r.Waves)), r.Counts.String(), r.Requester, ago(r.CreatedAt)}
		})
	})
}

func printRollout(w io.Writer, r client.Rollout) {
	field(w, "Name", r.Name)
	field(w, "State", string(r.State)+yesIf(r.State == client.RolloutPlanned, "; nothing was changed"))
	field(w, cmp.Or(yesIf(r.State == client.RolloutRunning, "Waiting for"), "Because"), r.Message)
	field(w, "Clusters", r.Counts.String())
	field(w, "Started by", yesIf(r.State != client.RolloutPlanned, r.Requester), r.URL)
	field(w, "Warnings", r.Warnings...)
	if len(r.Waves) > 0 {
		fmt.Fprintln(w, "\nWAVE\tSTATE\tAT ONCE\tSOAK\tAPPROVAL\tCLUSTERS")
	}
	for _, wave := range r.Waves {
		approval := cmp.Or(yesIf(wave.ApprovedBy != "", "given by "+wave.ApprovedBy), strings.Join(wave.Approvers, " or "))
		row(w, fmt.Sprint(wave.Number), string(wave.State), fmt.Sprint(wave.Parallel), wave.Soak, approval, wave.Counts.String())
	}
	if len(r.Members) > 0 {
		fmt.Fprintln(w)
		if r.State == client.RolloutPlanned {
			slices.SortStableFunc(r.Members, func(a, b client.Member) int { return cmp.Compare(uint(a.Wave-1), uint(b.Wave-1)) })
		}
		printMembers(w, r.Members)
	}
}

func printMembers(w io.Writer, members []client.Member) {
	row(w, "CLUSTER", "WAVE", "STATE", "DETAIL")
	for _, m := range members {
		row(w, m.Cluster, yesIf(m.Wave > 0, fmt.Sprint(m.Wave)), string(m.State), detailOf(m))
	}
}

func detailOf(m client.Member) string {
	waits := m.Reason != "" && (m.State == resource.MemberWaiting || m.State == resource.MemberSoaking)
	return cmp.Or(yesIf(waits, "waits for ")+m.Reason, strings.Join(m.Steps, "; "))
}

// followRollout prints each change of a wave or a member, and fails unless the rollout succeeds.
func (a *app) followRollout(ctx context.Context, c *client.Client, r client.Rollout) error {
	fmt.Fprintf(a.log, "Rollout %s: %s\n%s", r.Name, r.Counts, yesIf(r.URL != "", r.URL+"\n"))
	for _, warning := range r.Warnings {
		fmt.Fprintln(a.log, "Warning:", warning)
	}
	p, printed := progress{log: a.log, began: r.CreatedAt}, map[string]string{}
	say := func(subject, text string) {
		if text = strings.Join(strings.Fields(text), " "); printed[subject] != text && text != "" {
			p.line(time.Now(), subject+text)
		}
		printed[subject] = text
	}
	r, err := c.WaitForRollout(ctx, r.Name, func(r client.Rollout, unanswered error) {
		for _, w := range r.Waves[:min(r.Wave, len(r.Waves))] {
			say(fmt.Sprintf("Wave %d of %d: ", w.Number, len(r.Waves)), fmt.Sprintf("%s (%s)", w.State, w.Counts))
		}
		for _, m := range r.Members {
			if m.State == resource.MemberRunning {
				// Each wait of each update would bury the waves. slipway rollout get shows them.
				m.Reason, _, _ = strings.Cut(m.Reason, ": waiting for ")
			}
			say("  "+m.Cluster+": ", strings.TrimSuffix(string(m.State)+": "+detailOf(m), ": "))
		}
		say("  waiting for ",
			cmp.Or(yesIf(unanswered != nil, "the API to answer again"), yesIf(r.State == client.RolloutRunning, r.Message)))
		say("", yesIf(r.State == client.RolloutPaused || r.State == client.RolloutCancelling, r.Message))
	})
	if ctx.Err() != nil {
		fmt.Fprintln(a.log,
			"\nStopped watching. The rollout goes on: slipway rollout watch follows it, and slipway rollout pause holds it.")
	}
	if err != nil {
		return err
	}
	if r.State != client.RolloutSucceeded {
		err = fmt.Errorf("the rollout %s is %s: %s", r.Name, r.State, r.Message)
	}
	return errors.Join(err, show(a, r, func(w io.Writer) { printRollout(w, r) }))
}
