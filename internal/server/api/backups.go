package api

import (
	"cmp"
	"context"
	"crypto/subtle"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/locations"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// BackupsOf is the backups of a name, which need not be that of a cluster that exists.
type BackupsOf struct {
	Named

	Location string `query:"location" doc:"Default: all of the organization's."`
}

type oneBackup struct {
	BackupsOf

	ID string `path:"backup" maxLength:"60"`
}

func (s *Server) backupRoutes() {
	restore := reflect.TypeFor[resource.RestoreRequest]()
	handle(s, read("/backups", "listBackups", "List the backups of a cluster, also of one that is deleted", resource.Viewer, ""),
		s.listBackups)
	handle(s, starts(operation.BackupCluster, http.MethodPost, clusterPath+"/backups", "backupCluster", "Back a cluster up",
		reflect.TypeFor[resource.BackupRequest]()), s.backup)
	handle(s, route{
		method: http.MethodDelete, path: clusterPath + "/backups/{backup}", id: "deleteBackup", role: resource.Admin,
		summary: "Delete a backup",
	}, s.deleteBackup)
	handle(s, route{
		method: http.MethodPost, path: clusterPath + "/restore-plan", id: "planRestore", role: resource.Editor,
		summary: "Say what a restore would do", takes: restore, audit: notAudited,
	}, s.planRestore)
	handle(s, starts(operation.RestoreCluster, http.MethodPost, clusterPath+"/restore", "restoreCluster",
		"Take a cluster back to a backup, or make it again from one", restore), s.restore)
	s.mux.HandleFunc("GET /snapshots/{operation}", s.serveSnapshot)
}

func (s *Server) listBackups(ctx context.Context, in *BackupsOf) (*body[resource.Backups], error) {
	if err := failure.Refuse(cluster.ValidateName("name", in.Name)); err != nil {
		return nil, err
	}
	all, unread, err := s.Locations.List(ctx, in.target(), in.Location)
	if err == nil && len(all) == 0 && len(unread) > 0 {
		err = failure.New(failure.Unreachable, "%s", unread[0])
	} else if err == nil && len(all) == 0 {
		_, err = s.find(ctx, in.Named)
	}
	listed := resource.Backups{Items: []resource.Backup{}, Warnings: unread}
	for _, b := range all {
		listed.Items = append(listed.Items, b.Resource())
	}
	return ok(listed, err)
}

func (s *Server) backup(ctx context.Context, in *clusterChange) (*started, error) {
	o := startRequest{Conditions: in.Conditions, workflow: operation.BackupCluster, target: in.target()}
	return start(ctx, s, o, in.RawBody, func(*startRequest) (operation.BackupInput, error) {
		input := operation.BackupInput{Target: in.target()}
		_, err := s.find(ctx, in.Named)
		if err == nil && len(in.RawBody) > 0 {
			input.BackupRequest, err = decode[resource.BackupRequest](in.RawBody)
		}
		return input, err
	})
}

func (s *Server) deleteBackup(ctx context.Context, in *oneBackup) (*struct{}, error) {
	if cluster.ValidateName("", in.Name) != nil || !backup.IsID(in.ID) {
		return nil, failure.New(failure.NotFound, "%.60q has no backup %q", in.Name, in.ID)
	}
	found, err := s.Locations.Find(ctx, in.target(), in.ID, in.Location, "")
	if err != nil {
		return nil, err
	}
	c, _ := s.find(ctx, in.Named)
	running, err := s.DB.Operations.Running(ctx, c.ID)
	if slices.ContainsFunc(running, func(op postgres.Operation) bool { return op.Acceptance.Restore.Backup == in.ID }) {
		return nil, failure.New(failure.InUse, "%s is being restored from the backup %s", in.Name, in.ID)
	} else if err != nil {
		return nil, err
	}
	store, err := s.Locations.Open(ctx, found.Location, in.target())
	if err != nil {
		return nil, err
	}
	if err := store.Remove(ctx, in.ID); err != nil {
		return nil, failure.New(failure.Unreachable, "the backup could not be deleted from %s: %s", found.Location,
			redact.Text(err.Error()))
	}
	if c.Backups.Latest != in.ID {
		return nil, nil
	}
	var record postgres.BackupRecord
	left, _, err := s.Locations.List(ctx, in.target(), "")
	if i := slices.IndexFunc(left, func(b backup.Listed) bool { return b.ClusterID == c.ID && b.Damage == "" }); i >= 0 {
		record.Latest, record.LatestAt = left[i].ID, left[i].CreatedAt
	}
	return nil, cmp.Or(s.DB.Clusters.NoteBackup(ctx, c.ID, record, "latest", "latestAt"), err)
}

// reviewRestore also keeps a secret that is pasted into the request's file out of Temporal.
func (s *Server) reviewRestore(ctx context.Context, at Named, raw []byte) (operation.RestoreInput, admission.Restore, error) {
	request, problems := document.Decode[resource.RestoreRequest](raw)
	problems.Merge(cluster.ValidateName("name", at.Name))
	input := operation.RestoreInput{Target: at.target(), RestoreRequest: request}
	if problems.Merge(admission.ValidateRestore(request)); len(problems) > 0 {
		return input, admission.Restore{}, failure.Refuse(problems)
	}
	c, err := postgres.Optional(s.DB.Clusters.Named(ctx, at.Org, at.Name))
	if err != nil {
		return input, admission.Restore{}, err
	}
	review, err := s.Operations.ReviewRestore(ctx, c, input, "cluster-id")
	return input, review, err
}

func (s *Server) planRestore(ctx context.Context, in *namedBody) (*body[resource.RestorePlan], error) {
	_, review, err := s.reviewRestore(ctx, in.Named, in.RawBody)
	return ok(review.Plan, err)
}

func (s *Server) restore(ctx context.Context, in *clusterChange) (*started, error) {
	o := startRequest{Conditions: in.Conditions, workflow: operation.RestoreCluster, target: in.target()}
	return start(ctx, s, o, in.RawBody, func(*startRequest) (operation.RestoreInput, error) {
		input, review, err := s.reviewRestore(ctx, in.Named, in.RawBody)
		// What is restored is the latest of now, however long the request waits for a worker.
		input.From, input.Location = review.Plan.Backup.ID, review.Plan.Backup.Location
		return input, err
	})
}

// serveSnapshot streams the snapshot of a running restore to its host. It stays encrypted, and the host shows that it has the key.
func (s *Server) serveSnapshot(w http.ResponseWriter, r *http.Request) {
	// The download takes as long as it takes, and ends when the host hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), s.Config.Deadlines.Backup)
	defer cancel()
	snapshot, size, err := s.openSnapshot(ctx, r.PathValue("operation"), r.Header.Get("Authorization"))
	if err != nil {
		writeProblem(w, explain(ctx, err))
		return
	}
	defer snapshot.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	if _, err := io.Copy(w, snapshot); err != nil {
		slog.WarnContext(ctx, "a host's download of a snapshot broke off", "reason", redact.Text(err.Error()))
	}
}

func (s *Server) openSnapshot(ctx context.Context, id, authorization string) (io.ReadCloser, int64, error) {
	unknown := failure.New(failure.NotFound, "there is no such snapshot")
	op, err := postgres.Optional(s.DB.Operations.Get(ctx, id))
	if op == nil || op.Kind != operation.RestoreCluster || op.EndedAt != nil {
		return nil, 0, cmp.Or(err, unknown)
	}
	c, err := s.DB.Clusters.Get(ctx, op.ClusterID)
	if err != nil {
		return nil, 0, err
	}
	token, err := s.Management.Of(c).ClusterSecrets.SnapshotToken(ctx, c.Ref(), op.FirstRunID)
	if token == "" || subtle.ConstantTimeCompare([]byte(authorization), []byte("Bearer "+token)) != 1 {
		return nil, 0, cmp.Or(err, unknown)
	}
	wanted := op.Acceptance.Restore
	store, err := s.Locations.Open(ctx, wanted.Location, op.Acceptance.Target)
	if err != nil {
		return nil, 0, err
	}
	m, err := store.Manifest(ctx, wanted.Backup)
	if err != nil {
		return nil, 0, locations.Explain(wanted.Location, err)
	}
	snapshot, err := store.Snapshot(ctx, m.ID)
	return snapshot, m.Snapshot.Size, locations.Explain(wanted.Location, err)
}

// backupWarning returns what a cluster's health says of its backups, or nothing.
func backupWarning(status resource.BackupStatus) string {
	switch status.State {
	case resource.BackupFailed:
		return "its last backup failed: " + status.Error
	case resource.BackupOverdue:
		return "its backup is overdue since " + status.DueAt.UTC().Format(time.RFC3339)
	default:
		return ""
	}
}
