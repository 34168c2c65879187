package api

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/temporalproto"

	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	bundleType = "application/gzip"
	// bundledOperations is how many of the latest operations a bundle has.
	bundledOperations = 10
)

// A bundle is files by name. What cannot be had is noted and left out, since a bundle is most needed
// when something is down.
type bundle map[string]string

func (b bundle) miss(what string, err error) {
	if err != nil {
		b["missing.txt"] += fmt.Sprintf("%s: %v\n", what, err)
	}
}

func addYAML[T any](b bundle, name string, value T, err error) {
	data, encodeErr := document.YAML(value)
	if b.miss(name, errors.Join(err, encodeErr)); err == nil {
		b[name] = string(data)
	}
}

// supportBundle reads no Secret's content but to mask it, and no bootstrap data.
func (s *Server) supportBundle(ctx context.Context, in *Named) (*file, error) {
	c, err := s.find(ctx, *in)
	if err != nil {
		return nil, err
	}
	b, mgmt := bundle{}, s.Management.Of(c)
	addYAML(b, "cluster.yaml", s.describeClusters(ctx, c)[0], nil)
	diagnosis, err := mgmt.Diagnostics.Diagnose(ctx, c.Ref())
	addYAML(b, "diagnosis.yaml", diagnosis, err)
	events, err := mgmt.Diagnostics.Events(ctx, c.Ref())
	addYAML(b, "events.yaml", events, err)
	snapshot, err := mgmt.Clusters.Snapshot(ctx, c.Ref())
	addYAML(b, "conditions.yaml", snapshot.Conditions(), err)
	for _, host := range snapshot.Hosts {
		b["agents/"+host.Name+".log"] = host.Status.Agent.Log
	}
	logs, err := mgmt.Diagnostics.ControllerLogs(ctx, c.Ref(), s.Config.API.ControllerLogs)
	b.miss("controllers' logs", err)
	for name, log := range logs {
		b["controllers/"+name+".log"] = log
	}
	ops, err := s.DB.Operations.List(ctx, c.Organization, c.Name, "", bundledOperations)
	b.miss("operations", err)
	for _, op := range ops {
		addYAML(b, "operations/"+op.ID+".yaml", s.operationOf(op), nil)
		history, err := s.history(ctx, op)
		if b.miss("the history of "+op.ID, err); err == nil {
			b["operations/"+op.ID+".history.json"] = history
		}
	}
	secrets, err := mgmt.ClusterSecrets.Known(ctx, c.Ref())
	b.miss("the secrets to mask", err)
	if _, output, err := s.current(ctx, c); err == nil {
		values, _ := s.Management.Home.Secrets.Values(ctx, c.Organization, output.Secrets())
		secrets = slices.AppendSeq(secrets, maps.Values(values))
	}
	data, err := b.pack(c.Name, secrets)
	return &file{ContentType: bundleType, Body: data}, err
}

// history returns a workflow's history with its payloads as plain JSON, where they can be read and redacted.
func (s *Server) history(ctx context.Context, op postgres.Operation) (string, error) {
	history, err := temporalclient.History(ctx, s.Temporal, op.WorkflowID, op.RunID)
	if err != nil {
		return "", err
	}
	data, err := temporalproto.CustomJSONMarshalOptions{
		Indent: " ", Metadata: map[string]any{commonpb.EnablePayloadShorthandMetadataKey: true},
	}.Marshal(history)
	return string(data), err
}

func (b bundle) pack(folder string, secrets []string) ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(b)) {
		content := redact.Text(b[name], secrets...)
		err := archive.WriteHeader(&tar.Header{Name: folder + "/" + name, Mode: 0o644, Size: int64(len(content)), ModTime: time.Now()})
		if err != nil {
			return nil, err
		}
		if _, err := strings.NewReader(content).WriteTo(archive); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return out.Bytes(), err
}
