package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/rollout"
)

// rolloutFlags describe a rollout in place of a file.
type rolloutFlags struct {
	*pflag.FlagSet

	spec                client.RolloutSpec
	addon, patch, waves string
	labels, approvers   []string
}

func newRolloutFlags() *rolloutFlags {
	f := &rolloutFlags{FlagSet: pflag.NewFlagSet("", pflag.ContinueOnError)}
	f.StringSliceVarP(&f.labels, "label", "l", nil, "Take the clusters with this label, as KEY=VALUE. Given twice, both must match.")
	f.BoolVar(&f.spec.All, "all", false, "Take every cluster of the organization.")
	f.StringVar(&f.spec.Version, "version", "", "The version of Kubernetes to go to, such as v1.34.3, or 1.34 for its newest patch.")
	f.StringVar(&f.addon, "addon", "", "The version of a Helm add-on to go to, as NAME=VERSION.")
	f.StringVar(&f.spec.TemplateRevision, "template-revision", "", "The revision of the clusters' template to go to.")
	f.StringVar(&f.patch, "patch", "", "A merge patch of each cluster's file, in YAML or JSON, such as '{repair: {afterSeconds: 600}}'.")
	f.StringVar(&f.waves, "waves", "", "Each wave's count, percentage or label, as in 1,env=test,100%. Default: 1,10%,100%.")
	f.IntVar(&f.spec.Parallel, "parallel", 0, "How many clusters change at once. Default: 4.")
	f.StringVar(&f.spec.Soak, "soak", "", "How long each wave's clusters must stay healthy, such as 10m.")
	f.StringSliceVar(&f.approvers, "approver", nil, "Someone who can approve. With any, each wave after the first needs an approval.")
	f.IntVar(&f.spec.MaxFailures, "max-failures", 0, "How many clusters may fail without halting the rollout.")
	return f
}

func (f *rolloutFlags) rollout() (client.RolloutSpec, error) {
	spec := f.spec
	spec.Addon.Name, spec.Addon.Version, _ = strings.Cut(f.addon, "=")
	var problems document.Problems
	if f.patch != "" {
		if spec.Patch, problems = document.Decode[json.RawMessage]([]byte(f.patch)); len(problems) > 0 {
			return spec, fmt.Errorf("--patch: %w", problems)
		}
	}
	if !spec.All && len(f.labels) == 0 {
		return spec, errors.New("choose the clusters with -l KEY=VALUE or --all, or give a rollout's file with -f")
	}
	spec.Selector = map[string]string{}
	for _, label := range f.labels {
		key, value, paired := strings.Cut(label, "=")
		if _, repeated := spec.Selector[key]; repeated || !paired {
			return spec, fmt.Errorf("--label %q must be KEY=VALUE, and each key can have only one value", label)
		}
		spec.Selector[key] = value
	}
	var err error
	if spec.Waves, err = rollout.ParseWaves(f.waves); err != nil {
		return spec, fmt.Errorf("--waves: %w", err)
	} else if len(spec.Waves) == 1 && len(f.approvers) > 0 {
		return spec, errors.New("--approver is for the waves after the first, so --waves must name at least two")
	}
	for i := 1; i < len(spec.Waves); i++ {
		spec.Waves[i].Approvers = f.approvers
	}
	return spec, nil
}

func (a *app) readRollout(path string, flags *rolloutFlags) (spec client.RolloutSpec, err error) {
	if path == "" {
		return flags.rollout()
	}
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed {
			err = fmt.Errorf("--%s cannot be given with -f; put it into the file", f.Name)
		}
	})
	data, readErr := a.read(path)
	if err := cmp.Or(err, readErr); err != nil {
		return spec, err
	}
	spec, problems := document.Decode[client.RolloutSpec](data)
	if named := spec.Organization; named != "" && a.organization != "" && named != a.organization {
		problems.Add("organization", "is %q, but --org is %q", named, a.organization)
	}
	if len(problems) > 0 {
		return spec, fmt.Errorf("%s:\n%w", path, problems)
	}
	return spec, nil
}

func (a *app) startRollout() *cobra.Command {
	var path string
	var dryRun, noWait bool
	flags := newRolloutFlags()
	cmd := a.command("start [NAME]", "Take the clusters that have some labels through one change, in waves",
		func(ctx context.Context, c *client.Client, args []string) error {
			spec, err := a.readRollout(path, flags)
			if len(args) > 0 {
				spec.Name = args[0]
			}
			if err := cmp.Or(err, rollout.Validate(spec).Err()); err != nil {
				return err
			}
			start := c.StartRollout
			if dryRun {
				start = c.PlanRollout
			}
			r, err := start(ctx, spec)
			switch {
			case err != nil:
				return err
			case dryRun || noWait:
				if len(r.Waves) == 0 {
					err = errors.New("the rollout would change none of the clusters that it selects")
				}
				return errors.Join(err, show(a, r, func(w io.Writer) { printRollout(w, r) }))
			}
			return a.followRollout(ctx, c.In(spec.Organization), r)
		})
	cmd.Flags().AddFlagSet(flags.FlagSet)
	cmd.Flags().StringVarP(&path, "file", "f", "", "A rollout's file, in place of the flags that describe one. - is standard input.")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "Plan each cluster and show the waves, and change nothing.")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "Return once the rollout has started.")
	return cmd
}
