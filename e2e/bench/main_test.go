// Package bench measures what Slipway costs beside doing the same without it. make bench runs it,
// and docs/performance.md has the method and the figures.
package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
)

var (
	runs        = flag.Int("runs", 3, "How often each thing is measured. The figure is the median.")
	resultsFile = flag.String("results", "", "A JSON file to add the figures to.")
)

const patience = 30 * time.Minute

// A result is one key of bench.json.
type result struct {
	key           string
	value, target float64
	// from has the measurements behind the value.
	from string
}

// noTarget is for a figure that Slipway cannot change.
const noTarget = 0

func (r result) missed() bool { return r.target != noTarget && !(r.value <= r.target) }

var results []result

func report(b *testing.B, key string, value, target float64, from string, args ...any) {
	b.Helper()
	b.ReportMetric(value, key)
	results = append(results, result{key, value, target, fmt.Sprintf(from, args...)})
}

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	code := m.Run()
	if err := errors.Join(publish(code == 0), checkTargets(results)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func checkTargets(all []result) error {
	var errs []error
	for _, r := range all {
		if r.missed() {
			errs = append(errs, fmt.Errorf("FAIL: %s is %.4g, and its target is %g", r.key, r.value, r.target))
		}
	}
	return errors.Join(errs...)
}

func TestAMissedTargetFails(t *testing.T) {
	require.NoError(t, checkTargets([]result{{key: "met", value: 1.2, target: 1.2}, {key: "figure", value: 9, target: noTarget}}))
	require.EqualError(t, checkTargets([]result{{key: "slow", value: 1.21, target: 1.2}}), "FAIL: slow is 1.21, and its target is 1.2")
	require.Error(t, checkTargets([]result{{key: "unmeasured", value: math.NaN(), target: 1}}))
}

// publish prints the table. In the file, the keys that were not measured this time stay, unless that may be for a failure.
func publish(passed bool) error {
	if len(results) == 0 && passed {
		return nil
	}
	figures := map[string]float64{}
	if earlier, _ := os.ReadFile(*resultsFile); passed {
		_ = json.Unmarshal(earlier, &figures)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nKEY\tVALUE\tTARGET\t\tFROM")
	for _, r := range results {
		figures[r.key] = r.value
		target := fmt.Sprintf("%g\t%s", r.target, map[bool]string{false: "met", true: "MISSED"}[r.missed()])
		if r.target == noTarget {
			target = "none\t"
		}
		fmt.Fprintf(table, "%s\t%.4g\t%s\t%s\n", r.key, r.value, target, r.from)
	}
	data, err := json.MarshalIndent(figures, "", "  ")
	if err := cmp.Or(err, table.Flush()); err != nil || *resultsFile == "" {
		return err
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(*resultsFile), 0o700), os.WriteFile(*resultsFile, append(data, '\n'), 0o644))
}

// onStack runs measure on a new stack with Slipway's default intervals, and removes that.
func onStack(b *testing.B, hosts bool, measure func(*stacktest.User)) {
	b.Helper()
	fixture := stacktest.Fixture{Name: "bench", Start: func(ctx context.Context, s *stack.Stack) error {
		s.Settings = []string{"SLIPWAY_WORKER_HEALTH_INTERVAL=5m", "SLIPWAY_WORKER_SWEEP_INTERVAL=1m"}
		return s.UpWithBackups(ctx, hosts)
	}}
	defer func() {
		fixture.KeepLogs()
		require.NoError(b, fixture.Down())
	}()
	measure(stacktest.NewUser(b, fixture.Stack(b)))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func seconds(do func()) float64 {
	began := time.Now()
	do()
	return time.Since(began).Seconds()
}

// until looks ten times a second.
func until(u *stacktest.User, what string, done func() bool) {
	u.T.Helper()
	require.Eventually(u.T, done, patience, 100*time.Millisecond, what)
}

// usage returns the CPU seconds that a component and its ended children have used, and its resident megabytes.
func usage(s *stack.Stack, component string) (cpu, megabytes float64) {
	pid, _ := s.Daemon(component).PID()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, 0
	}
	// These are fields 14 to 17 and 24 of proc_pid_stat(5). The first four are in hundredths of a second.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	for _, field := range fields[11:15] {
		ticks, _ := strconv.ParseFloat(field, 64)
		cpu += ticks / 100
	}
	pages, _ := strconv.ParseFloat(fields[21], 64)
	return cpu, pages * float64(os.Getpagesize()) / 1e6
}

// profiled times do, and prints the CPU that each component used for it.
func profiled(s *stack.Stack, what string, do func()) float64 {
	before := map[string]float64{}
	for _, name := range stack.Components() {
		before[name], _ = usage(s, name)
	}
	took := seconds(do)
	fmt.Printf("%s: %.1f s. CPU seconds:", what, took)
	for _, name := range stack.Components() {
		if now, _ := usage(s, name); now-before[name] > took/100 {
			fmt.Printf(" %s %.1f", name, now-before[name])
		}
	}
	fmt.Println()
	return took
}
