package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"filippo.io/age"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/hosts/internal/node"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// errDownload is part of an error that says nothing about the snapshot or the host, so the download is tried again.
var errDownload = errors.New("download the snapshot")

// downloadStall is how long a download may bring nothing. All of it may take as long as the restore waits.
const downloadStall = 2 * time.Minute

// followRestore holds the host's snapshot ready, and removes one that is no longer wanted.
func (a *agent) followRestore(ctx context.Context, host *hosts.SlipwayHost) error {
	wanted, report := host.Spec.Restore, &a.state.Restore
	switch {
	case a.state.Work.Restoring != nil:
		return nil
	case wanted == nil && report.ID != "":
		if err := node.DiscardSnapshot(); err != nil {
			return err
		}
		*report = hosts.RestoreReport{}
		return a.state.save()
	case wanted == nil || report.ID == wanted.ID && report.Outcome != "" || len(a.secret[wanted.ID]) == 0:
		return nil
	}
	*report = hosts.RestoreReport{ID: wanted.ID, Message: "downloading and unpacking the snapshot"}
	if err := a.state.save(); err != nil {
		return err
	}
	a.report(ctx, host)
	err := a.fetchSnapshot(ctx, host, *wanted)
	if errors.Is(err, errDownload) || ctx.Err() != nil {
		return err
	} else if err != nil {
		report.Outcome, report.Message = hosts.Fail, a.brief(err.Error())
		return errors.Join(node.DiscardSnapshot(), a.state.save())
	}
	a.log.Printf("holds a snapshot of etcd ready")
	report.Outcome, report.Message = hosts.Pass, ""
	report.InPlace = a.state.Work.Step == hosts.AgentJoined && node.RunsControlPlane()
	return a.state.save()
}

func (a *agent) fetchSnapshot(ctx context.Context, host *hosts.SlipwayHost, r hosts.Restore) error {
	n := a.node(host)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	key, keyErr := hex.DecodeString(string(a.secret[r.ID]))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL, nil)
	if err := errors.Join(keyErr, err); err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+enrolment.SnapshotToken(a.secret[r.ID]))
	client := n.HTTPClient()
	client.Timeout = 0
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%w: %w", errDownload, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%w: %s answers %s", errDownload, r.URL, response.Status)
	}
	body := &watchedReader{Reader: response.Body, stall: time.AfterFunc(downloadStall, cancel)}
	defer body.stall.Stop()
	plain, err := age.Decrypt(body, age.NewInjectedFileKeyIdentity(key))
	if err == nil {
		err = node.SaveSnapshot(plain, r.Size)
	}
	if body.err != nil {
		return fmt.Errorf("%w: %w", errDownload, body.err)
	} else if err != nil {
		return err
	}
	return n.Unpack(r)
}

// A watchedReader remembers whether a download broke off, which age cannot tell from a file that is damaged.
type watchedReader struct {
	io.Reader
	stall *time.Timer
	err   error
}

func (d *watchedReader) Read(p []byte) (int, error) {
	d.stall.Reset(downloadStall)
	n, err := d.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		d.err = err
	}
	return n, err
}

// holdsReady reports whether the host has unpacked the snapshot of a restore that is still wanted.
func (a *agent) holdsReady(host *hosts.SlipwayHost, id string) bool {
	return host.Spec.Restore != nil && host.Spec.Restore.ID == id && a.state.Restore.ID == id && a.state.Restore.Outcome == hosts.Pass
}

func (a *agent) beginRestore(host *hosts.SlipwayHost, task hosts.Task) error {
	if !a.holdsReady(host, task.ID) {
		return errors.New("the host does not have the snapshot")
	}
	if err := a.node(host).Unpack(*host.Spec.Restore); err != nil {
		return err
	}
	w := &a.state.Work
	w.Restoring, w.Task.Restarted = &restoring{Replaced: node.ReplacedFolder(time.Now())}, time.Now().Unix()
	return a.state.save()
}

func (a *agent) finishRestore(ctx context.Context, host *hosts.SlipwayHost) error {
	n, r := a.node(host), a.state.Work.Restoring
	if r.Failure == "" {
		a.tell(ctx, host, "restarting the control plane on the backup's data, and keeping the old as %s", r.Replaced)
		err := n.RestoreEtcd(ctx, r.Replaced)
		if err == nil || ctx.Err() != nil {
			return a.endTask(ctx, hosts.Pass, nil)
		}
		r.Failure = a.log.Redact(err.Error())
		if err := a.state.save(); err != nil {
			return err
		}
	}
	a.tell(ctx, host, "undoing the restore, because %s", r.Failure)
	// The old data may be why the restore was wanted, so the control plane need not be healthy with it.
	if err := n.UndoRestore(ctx, r.Replaced); outcomeOf(err) == hosts.Skipped {
		return fmt.Errorf("undo the restore: %w", err)
	}
	return a.endTask(ctx, hosts.Fail, fmt.Errorf("%.800s. The host has put back any data that it had", r.Failure))
}
