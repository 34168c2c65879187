package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/operation"
)

// following is the flags of every command that starts an operation.
type following struct {
	noWait bool
	key    string
	// more are the options of the command's own flags.
	more []client.Option
}

func (f *following) addFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&f.noWait, "no-wait", false, "Return once the operation is accepted.")
	cmd.Flags().StringVar(&f.key, "idempotency-key", "",
		"Makes the command safe to repeat: with the same key, it follows the same operation and starts no other.")
	return cmd
}

func (f following) options() []client.Option {
	if f.key == "" {
		return slices.Clone(f.more)
	}
	return append(slices.Clone(f.more), client.IdempotencyKey(f.key))
}

// of returns the flags for one of the several clusters that a command is about.
func (f following) of(name string) following {
	return following{noWait: f.noWait, key: yesIf(f.key != "", f.key+"/"+name), more: f.more}
}

// A starter starts an operation.
type starter func(ctx context.Context, c *client.Client, args []string, options ...client.Option) (client.Operation, error)

// changing returns a command that starts one operation and follows it.
func (a *app) changing(use, short string, start starter) *cobra.Command {
	var f following
	return f.addFlags(a.command(use, short, func(ctx context.Context, c *client.Client, args []string) error {
		op, err := start(ctx, c, args, f.options()...)
		if err != nil {
			return err
		}
		op, err = a.follow(ctx, c, op, f.noWait, "")
		return errors.Join(err, a.report(ctx, op))
	}))
}

// follow prints an operation's progress until it ends. prefix begins each line.
func (a *app) follow(ctx context.Context, c *client.Client, op client.Operation, noWait bool, prefix string) (client.Operation, error) {
	p := progress{log: a.log, prefix: prefix, began: op.RequestedAt}
	fmt.Fprintf(a.log, "%s%s %s: operation %s\n", prefix, op.Kind, op.Cluster, op.ID)
	if op.URL != "" {
		fmt.Fprintf(a.log, "%s%s\n", prefix, op.URL)
	}
	if noWait {
		p.warn(op)
		if op.Error != nil {
			return op, op.Error
		}
		return op, nil
	}
	latest, err := c.Wait(ctx, op.ID, p.print)
	if ctx.Err() != nil {
		fmt.Fprintf(a.log, "\n%sStopped watching. The operation goes on: slipway watch %s follows it, and slipway cancel %[2]s stops it.\n",
			prefix, op.Cluster)
	}
	if latest.Kind == "" {
		latest = op
	}
	return latest, err
}

// report prints the result of an operation that was followed.
func (a *app) report(ctx context.Context, op client.Operation) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return show(a, op, func(w io.Writer) { summarize(w, op) })
}

func summarize(w io.Writer, op client.Operation) {
	took := ""
	if op.EndedAt != nil {
		took = " after " + op.EndedAt.Sub(op.RequestedAt).Round(100*time.Millisecond).String()
	}
	fmt.Fprintf(w, "%s: %s %s%s (%s)\n", op.Cluster, op.Kind, op.State, took, op.ID)
	switch deletes, withdrawn := operation.KindOf(op.Kind).EndsIn == cluster.Deleted, op.Unchanged && op.State == client.Cancelled; {
	case op.Kind == operation.ReleaseCluster && op.State == client.Succeeded:
		fmt.Fprintf(w, "%s runs on, and is no longer Slipway's. Stop applying its file, which would create another.\n", op.Cluster)
	case deletes && op.State == client.Succeeded:
		fmt.Fprintf(w, "%s was deleted.\n", op.Cluster)
	case deletes && withdrawn:
		fmt.Fprintln(w, "Nothing was deleted.")
	case withdrawn:
		fmt.Fprintln(w, "Nothing was changed.")
	case op.State == client.Cancelled && operation.KindOf(op.Kind).Exclusive && op.Error != nil &&
		op.Error.Reason == client.ReasonCancelled:
		fmt.Fprintf(w, "What it had done is kept. To go on from there, run slipway retry %s.\n", op.Cluster)
	}
	if op.Kind == operation.BackupCluster {
		field(w, "Backup", op.Backup)
	} else {
		field(w, "Backed up first as", op.Backup)
	}
	field(w, "Left behind", op.Leftovers...)
}

// progress remembers what has been printed of one operation.
type progress struct {
	log             io.Writer
	prefix          string
	began           time.Time
	steps, warnings int
	waiting         string
	// elapsed is the time of the last line. Steps have the server's times, and waits this machine's.
	elapsed time.Duration
}

func (p *progress) line(at time.Time, text string) {
	p.elapsed = max(p.elapsed, at.Sub(p.began))
	fmt.Fprintf(p.log, "%s%7s  %s\n", p.prefix, p.elapsed.Round(time.Second), text)
}

func (p *progress) warn(op client.Operation) {
	for ; p.warnings < len(op.Warnings); p.warnings++ {
		fmt.Fprintf(p.log, "%sWarning: %s\n", p.prefix, op.Warnings[p.warnings])
	}
}

func (p *progress) print(op client.Operation, unanswered error) {
	p.warn(op)
	for ; p.steps < len(op.Steps); p.steps++ {
		p.line(op.Steps[p.steps].StartedAt, op.Steps[p.steps].Name)
	}
	waiting := op.WaitingFor
	if unanswered != nil {
		waiting = "the API to answer again"
	}
	if waiting != p.waiting && waiting != "" {
		p.line(time.Now(), "  waiting for "+waiting)
	}
	p.waiting = waiting
}

// latest returns the operation that a name most likely means: one that is queued, else the one that has
// the cluster, else another that is running, else the last. The name may also be an operation's ID.
func latest(ctx context.Context, c *client.Client, name string) (client.Operation, error) {
	meant := func(op client.Operation) bool {
		return !operation.KindOf(op.Kind).Background && op.State != client.Refused && op.Requester != contract.ScheduleRequester
	}
	queued, _ := c.QueuedOperations(ctx, name)
	if i := slices.IndexFunc(queued, meant); i >= 0 {
		return queued[i], nil
	}
	cluster, err := c.Cluster(ctx, name)
	if err == nil && !cluster.Operation.Ended() {
		return *cluster.Operation, nil
	} else if err != nil {
		if op, notAnID := c.Operation(ctx, name); notAnID == nil {
			return op, nil
		}
	}
	for op, listErr := range c.Operations(ctx, name) {
		switch {
		case listErr == nil && !meant(op):
		case listErr == nil && (!op.Ended() || client.Reason(err) == client.ReasonNotFound):
			return op, nil
		case err != nil:
			return client.Operation{}, err
		case listErr != nil || !op.RequestedAt.After(cluster.Operation.RequestedAt):
			return *cluster.Operation, nil
		case op.Unchanged && operation.KindOf(op.Kind).Exclusive:
			// It was cancelled before it could take the cluster.
			return op, nil
		}
	}
	if err != nil {
		return client.Operation{}, err
	}
	return *cluster.Operation, nil
}

func (a *app) watch() *cobra.Command {
	return a.command("watch CLUSTER", "Follow a cluster's latest operation, or one by its ID, to its end",
		func(ctx context.Context, c *client.Client, args []string) error {
			op, err := latest(ctx, c, args[0])
			if err != nil {
				return err
			}
			op, err = a.follow(ctx, c, op, false, "")
			return errors.Join(err, a.report(ctx, op))
		})
}

func (a *app) cancel() *cobra.Command {
	var noWait bool
	cmd := a.command("cancel CLUSTER", "Stop a cluster's operation, or one by its ID, without undoing what it has done",
		func(ctx context.Context, c *client.Client, args []string) error {
			op, err := latest(ctx, c, args[0])
			if err == nil {
				op, err = c.Cancel(ctx, op.ID)
			}
			if err != nil {
				return err
			}
			if op.State == client.Queued {
				fmt.Fprintf(a.log, "No worker has accepted %s yet. It will end as cancelled once one does.\n", op.ID)
			} else if !noWait {
				p := progress{log: a.log, began: op.RequestedAt, steps: len(op.Steps), warnings: len(op.Warnings), waiting: op.WaitingFor}
				if op, err = c.Wait(ctx, op.ID, p.print); !op.Ended() {
					return err
				}
			}
			if op.State == client.Succeeded {
				fmt.Fprintln(a.log, "The cancel came too late, so the operation has run to its end.")
			}
			return a.report(ctx, op)
		})
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "Return once the operation has been asked to stop.")
	return cmd
}

// onCluster adapts a method of the client that takes only a cluster's name.
func onCluster(method func(*client.Client, context.Context, string, ...client.Option) (client.Operation, error)) starter {
	return func(ctx context.Context, c *client.Client, args []string, options ...client.Option) (client.Operation, error) {
		return method(c, ctx, args[0], options...)
	}
}

func (a *app) install() *cobra.Command {
	cmd := a.changing("install CLUSTER", "Start the install of a cluster that has install: manual",
		func(ctx context.Context, c *client.Client, args []string, _ ...client.Option) (client.Operation, error) {
			return c.Install(ctx, args[0])
		})
	// It starts no operation, and can be repeated as it is.
	cmd.Flag("idempotency-key").Hidden = true
	return cmd
}

func (a *app) retry() *cobra.Command {
	return a.changing("retry CLUSTER", "Continue an operation that failed or was cancelled", onCluster((*client.Client).Retry))
}

func (a *app) pause() *cobra.Command {
	return a.changing("pause CLUSTER", "Stop Cluster API from changing or repairing a cluster", onCluster((*client.Client).Pause))
}

func (a *app) resume() *cobra.Command {
	return a.changing("resume CLUSTER", "Let Cluster API change and repair a paused cluster again", onCluster((*client.Client).Resume))
}
