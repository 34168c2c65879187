package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/hosts/internal/cloudinit"
	"github.com/slipway/slipway/internal/model/enrolment"
)

const (
	// successFile is how bootstrap data says that it worked, by Cluster API's contract.
	successFile = "/run/cluster-api/bootstrap-success.complete"
	kubeadmDir  = "/run/kubeadm"
	joinConfig  = kubeadmDir + "/kubeadm-join-config.yaml"
	scriptFile  = kubeadmDir + "/bootstrap.sh"

	bootstrapTimeout = 20 * time.Minute
)

// Traces is what a wipe must know about a bootstrap. It is saved before the bootstrap begins.
type Traces struct {
	// NewFiles are those that the bootstrap data writes and the host did not have.
	NewFiles []string `json:"newFiles,omitempty"`
	// JoinsEtcd is set while the host may be a member of etcd that Cluster API knows nothing of.
	JoinsEtcd bool `json:"joinsEtcd,omitempty"`
}

// TracesOf returns what running the plan would leave.
func (n Node) TracesOf(plan cloudinit.Plan) Traces {
	var traces Traces
	for _, file := range plan.Files {
		if !exists(file.Path) && !slices.Contains(traces.NewFiles, file.Path) {
			traces.NewFiles = append(traces.NewFiles, file.Path)
		}
		traces.JoinsEtcd = traces.JoinsEtcd || file.Path == joinConfig && n.Role == hosts.ControlPlaneRole
	}
	return traces
}

// RestoreOf returns the ID of the Restore that a plan must run over, or nothing.
func RestoreOf(plan cloudinit.Plan) string {
	if i := slices.IndexFunc(plan.Files, func(f cloudinit.File) bool { return f.Path == enrolment.RestoreMarker }); i >= 0 {
		return strings.TrimSpace(string(plan.Files[i].Content))
	}
	return ""
}

// Bootstrap runs the plan. As under cloud-init, the commands share one shell and all of them run.
func (n Node) Bootstrap(ctx context.Context, plan cloudinit.Plan) error {
	ctx, cancel := context.WithTimeout(ctx, bootstrapTimeout)
	defer cancel()
	// kubeadm's configuration holds a token.
	defer os.RemoveAll(kubeadmDir)

	if err := os.RemoveAll(successFile); err != nil {
		return err
	}
	if err := n.startFloating(ctx); err != nil {
		return err
	}
	script := n.prelude(RestoreOf(plan) != "") + plan.Script
	for _, file := range append(plan.Files, cloudinit.File{Path: scriptFile, Mode: 0o600, Content: []byte(script)}) {
		if err := n.writeBootstrapFile(ctx, file); err != nil {
			return fmt.Errorf("write %s: %w", file.Path, err)
		}
	}
	running, stop := watchForCrashLoops(ctx, time.Now())
	defer stop()
	err := n.run(running, "sh", scriptFile)
	switch crash, crashed := errors.AsType[ComponentError](context.Cause(running)); {
	case crashed:
		return crash
	case ctx.Err() != nil:
		return fmt.Errorf("the bootstrap commands were stopped: %w", ctx.Err())
	case !exists(successFile):
		return errors.New("kubeadm failed")
	case err != nil:
		return fmt.Errorf("the last command after kubeadm failed: %w", err)
	}
	return nil
}

// prelude has kubeadm leave to preflight what preflight has checked by the cluster's own thresholds.
// Said here and not in the bootstrap data, a change of thresholds replaces no machine.
func (n Node) prelude(seeded bool) string {
	ignored := []string{"NumCPU", "Mem", "Swap"}
	if onlyOursInEtcdDir(seeded) {
		ignored = append(ignored, "DirAvailable--var-lib-etcd")
	}
	for _, check := range n.Settings.Preflight.Skip {
		if name, ok := strings.CutPrefix(check, "kubeadm:"); ok {
			ignored = append(ignored, name)
		}
	}
	return `kubeadm() {
	case $1:$2 in init:--* | join:--*) set -- "$@" --ignore-preflight-errors=` + shellescape.Quote(strings.Join(ignored, ",")) + ` ;; esac
	command kubeadm "$@"
}
`
}

func (n Node) writeBootstrapFile(ctx context.Context, file cloudinit.File) error {
	if err := os.MkdirAll(filepath.Dir(file.Path), 0o755); err != nil {
		return err
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if file.Append {
		flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	}
	out, err := os.OpenFile(file.Path, flags, file.Mode)
	if err != nil {
		return err
	}
	_, err = out.Write(file.Content)
	if err := errors.Join(err, out.Chmod(file.Mode), out.Close()); err != nil {
		return err
	}
	if file.Owner == "" || file.Owner == "root:root" {
		return nil
	}
	return n.run(ctx, "chown", "--", file.Owner, file.Path)
}
