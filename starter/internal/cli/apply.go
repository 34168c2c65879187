package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/rollout"
)

const defaultParallel = 4

// inParallel runs do for each index in order, so many at a time. After a failure it begins no more,
// lets those under way finish, and returns how many it began.
func inParallel(count, limit int, do func(i int) error) (int, error) {
	var running errgroup.Group
	var failed atomic.Bool
	var began atomic.Int64
	running.SetLimit(max(limit, 1))
	errs := make([]error, count)
	for i := range count {
		running.Go(func() error {
			if !failed.Load() {
				began.Add(1)
				if errs[i] = do(i); errs[i] != nil {
					failed.Store(true)
				}
			}
			return nil
		})
	}
	_ = running.Wait()
	return int(began.Load()), errors.Join(errs...)
}

func planAll(ctx context.Context, c *client.Client, files []clusterFile, parallel int) ([]client.Plan, error) {
	plans := make([]client.Plan, len(files))
	_, err := inParallel(len(files), parallel, func(i int) (err error) {
		if plans[i], err = c.Plan(ctx, files[i].spec); err != nil {
			err = fmt.Errorf("%s:\n%w", files[i].path, err)
		}
		return err
	})
	return plans, err
}

func (a *app) plan() *cobra.Command {
	var from source
	var parallel int
	var brief, detailed bool
	cmd := a.command("plan", "Say what apply would do, and change nothing", func(ctx context.Context, c *client.Client, _ []string) error {
		files, err := a.load(from)
		if err != nil {
			return err
		}
		plans, err := planAll(ctx, c, files, parallel)
		if err != nil {
			return err
		}
		for _, plan := range plans {
			for i := 0; brief && i < len(plan.Steps); i++ {
				plan.Steps[i].Diff = ""
			}
		}
		if err := showEach(a, plans, files[0].path == from.path, printPlan); err != nil {
			return err
		}
		if detailed && slices.ContainsFunc(plans, func(plan client.Plan) bool { return plan.Action != client.ActionNone }) {
			return errChanges
		}
		return nil
	})
	cmd.Flags().IntVar(&parallel, "parallel", defaultParallel, "How many files of a folder are planned at once.")
	cmd.Flags().BoolVar(&brief, "no-diff", false, "Leave out the diff of the manifests.")
	cmd.Flags().BoolVar(&detailed, "detailed-exitcode", false,
		"Exit with 0 if nothing would change, with 2 if something would, and with 1 after an error.")
	return from.addFlags(cmd)
}

// showEach prints the results for a folder as a list, and that for a single file by itself.
func showEach[T any](a *app, results []T, single bool, text func(io.Writer, T)) error {
	if single && len(results) == 1 {
		return show(a, results[0], func(w io.Writer) { text(w, results[0]) })
	}
	return show(a, results, func(w io.Writer) {
		for _, result := range results {
			text(w, result)
		}
	})
}

func printPlan(w io.Writer, plan client.Plan) {
	fmt.Fprintf(w, "%s: %s\n", plan.Name, map[client.Action]string{
		client.ActionCreate: "will be created", client.ActionUpdate: "will be updated", client.ActionNone: "no changes",
		client.ActionResume: "will go on from where its last operation stopped",
		client.ActionWait:   "the operation " + plan.Operation + " is already working towards this file",
	}[plan.Action])
	if plan.Action == client.ActionWait {
		return
	}
	if in := plan.ManagementCluster; in != "" {
		fmt.Fprintf(w, "  It goes to the management cluster %s.\n", in)
	}
	for i, step := range plan.Steps {
		fmt.Fprintf(w, "  %d. %s\n", i+1, step.Summary)
		for _, role := range slices.Sorted(maps.Keys(step.Spares)) {
			fmt.Fprintf(w, "     needs hosts for %s: %d more\n", role, step.Spares[role])
		}
		for _, machine := range step.Replaces {
			fmt.Fprintf(w, "     replaces %s\n", machine)
		}
		printDisruption(w, step)
		for line := range strings.Lines(step.Diff) {
			fmt.Fprint(w, "       ", line)
		}
	}
	for _, drift := range plan.Drift {
		if strings.HasPrefix(drift, resource.NodeDrift) {
			fmt.Fprintf(w, "  Drift that stays until you change the file's version or replace the machine: %s\n", drift)
		} else {
			fmt.Fprintf(w, "  Drift to correct: %s\n", drift)
		}
	}
	for _, warning := range plan.Warnings {
		fmt.Fprintf(w, "  Warning: %s\n", warning)
	}
	if plan.Operation != "" {
		fmt.Fprintf(w, "  Warning: The operation %s has the cluster, so apply would be refused now.\n", plan.Operation)
	}
}

// printDisruption says what a step that touches nodes restarts and drains, and whether the API will be away.
func printDisruption(w io.Writer, step client.PlanStep) {
	listed := func(names []string) string { return cmp.Or(strings.Join(names, ", "), "nothing") }
	api := map[bool]string{false: "stays up", true: "is away for some seconds"}[step.APIDowntime]
	switch {
	case len(step.Updates) > 0:
		fmt.Fprintf(w, "     changes %s in place\n     restarts %s\n     drains %s\n     the API %s\n",
			listed(step.Updates), listed(step.Restarts), listed(step.Drains), api)
	case len(step.Replaces) > 0:
		fmt.Fprintf(w, "     drains each first, and the API %s\n", api)
	case len(step.Drains) > 0:
		fmt.Fprintf(w, "     drains those that go, among %s\n", listed(step.Drains))
	}
}

// An outcome is what apply did with one file. An unchanged cluster has no operation.
type outcome struct {
	*client.Operation

	Cluster string        `json:"cluster"`
	Action  client.Action `json:"action"`
}

func (a *app) apply() *cobra.Command {
	var from source
	var parallel int
	var f following
	var inWindow, revert bool
	var cmd *cobra.Command
	cmd = a.command("apply", "Create, change or resume clusters, so that they are as their files say",
		func(ctx context.Context, c *client.Client, _ []string) error {
			files, err := a.load(from)
			if err != nil {
				return err
			}
			if f.noWait && cmd.Flags().Changed("parallel") && parallel < len(files) {
				return errors.New("--parallel cannot be used with --no-wait, which starts every change at once; leave one of them out")
			}
			// One bad file stops the whole folder before anything has changed.
			plans, err := planAll(ctx, c, files, parallel)
			if err != nil {
				return err
			}
			if inWindow {
				f.more = append(f.more, client.InWindow())
			}
			if revert {
				f.more = append(f.more, client.RevertRollouts())
			} else if err := refuseOvertaken(files, plans); err != nil {
				return err
			}
			outcomes := make([]outcome, len(files))
			began, err := inParallel(len(files), parallel, func(i int) (err error) {
				outcomes[i], err = a.applyOne(ctx, c, files[i], plans[i], f.of(plans[i].Name), yesIf(len(files) > 1, plans[i].Name+": "))
				if err != nil && len(files) > 1 {
					err = fmt.Errorf("%s: %w", files[i].path, err)
				}
				return err
			})
			if began < len(files) {
				err = errors.Join(err, fmt.Errorf("%d more files were not applied", len(files)-began))
			}
			outcomes = slices.DeleteFunc(outcomes, func(o outcome) bool { return o.Cluster == "" })
			if len(outcomes) == 0 || ctx.Err() != nil {
				return err
			}
			return errors.Join(err, showEach(a, outcomes, files[0].path == from.path, func(w io.Writer, o outcome) {
				if o.Operation == nil {
					fmt.Fprintf(w, "%s: no changes\n", o.Cluster)
				} else {
					summarize(w, *o.Operation)
				}
			}))
		})
	cmd.Flags().IntVar(&parallel, "parallel", defaultParallel,
		"How many clusters of a folder change at once. After a failure, no more begin. With --no-wait, all begin.")
	cmd.Flags().BoolVar(&inWindow, "in-window", false,
		"Begin each disruptive step of an update only in the cluster's maintenance window, and outside freezes.")
	cmd.Flags().BoolVar(&revert, "revert-rollouts", false, "Apply a file although it undoes what a rollout or an automatic patch has done.")
	return from.addFlags(f.addFlags(cmd))
}

func refuseOvertaken(files []clusterFile, plans []client.Plan) error {
	var errs []error
	for i, plan := range plans {
		if len(plan.Overtaken) > 0 {
			refusal := &client.Error{Reason: client.ReasonOvertaken, Detail: rollout.DescribeOvertaken(plan.Overtaken)}
			errs = append(errs, fmt.Errorf("%s:\n%w", files[i].path, refusal))
		}
	}
	return errors.Join(errs...)
}

func (a *app) applyOne(
	ctx context.Context, c *client.Client, file clusterFile, plan client.Plan, f following, prefix string,
) (outcome, error) {
	var op client.Operation
	var err error
	switch plan.Action {
	case client.ActionNone:
		for _, warning := range plan.Warnings {
			fmt.Fprintf(a.log, "%sWarning: %s\n", prefix, warning)
		}
		return outcome{Cluster: plan.Name, Action: plan.Action}, nil
	case client.ActionCreate:
		op, err = c.CreateCluster(ctx, file.spec, f.options()...)
	case client.ActionWait:
		op, err = c.Operation(ctx, plan.Operation)
	default:
		op, err = c.UpdateCluster(ctx, file.spec, append(f.options(), client.IfMatch(plan.ETag))...)
	}
	if err != nil {
		return outcome{}, err
	}
	op, err = a.follow(ctx, c, op, f.noWait, prefix)
	return outcome{Operation: &op, Cluster: plan.Name, Action: plan.Action}, err
}

func (a *app) create() *cobra.Command {
	var path string
	cmd := a.changing("create", "Create a cluster, and refuse a name that is taken",
		func(ctx context.Context, c *client.Client, _ []string, options ...client.Option) (client.Operation, error) {
			files, err := a.load(source{path: path})
			if err != nil {
				return client.Operation{}, err
			} else if files[0].path != path {
				return client.Operation{}, errors.New("create takes one file; for a folder, use slipway apply")
			}
			return c.CreateCluster(ctx, files[0].spec, options...)
		})
	return fileFlag(cmd, &path, "A cluster file.")
}
