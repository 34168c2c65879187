package node

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"time"
)

const (
	snapshotsDir  = StateDir + "/etcd-snapshots"
	keptSnapshots = 2
)

// snapshotEtcd saves what etcdctl snapshot save would, if the host runs etcd. The name has the version of Kubernetes that wrote it.
func (n Node) snapshotEtcd(ctx context.Context, version string) error {
	if !exists(etcdManifest) {
		return nil
	}
	e, err := ownEtcd()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	stream, err := send(ctx, &http.Client{Transport: e.client.Transport}, e.endpoints[0]+"/v3/maintenance/snapshot", []byte("{}"))
	if earlier, _ := filepath.Glob(snapshotsDir + "/*-" + version + ".db"); err != nil && len(earlier) > 0 && ctx.Err() == nil {
		// An upgrade that has failed may have left etcd down, and another may be what brings it back.
		fmt.Fprintln(n.Output, "keeping the last snapshot, since etcd does not answer:", err)
		return nil
	} else if err != nil {
		return err
	}
	defer stream.Close()
	// Room is made first. A crash may have left part of a file.
	old, _ := filepath.Glob(snapshotsDir + "/*.db")
	parts, _ := filepath.Glob(snapshotsDir + "/.slipway*")
	if err := removeAll(append(parts, old[:max(0, len(old)-keptSnapshots+1)]...)...); err != nil {
		return err
	}
	path := fmt.Sprintf("%s/%s-%s.db", snapshotsDir, time.Now().UTC().Format("20060102T150405Z"), version)
	if err := writeAtomically(path, 0o600, func(file io.Writer) error { return copySnapshot(file, stream) }); err != nil {
		return err
	}
	fmt.Fprintln(n.Output, "saved a snapshot of etcd as", path)
	return nil
}

// copySnapshot reads the gateway's stream of messages. The last has the SHA-256 of those before it, and is part of the file.
func copySnapshot(file io.Writer, stream io.Reader) error {
	digest, whole := sha256.New(), false
	for decoder := json.NewDecoder(stream); decoder.More(); {
		var message struct {
			Result struct {
				Blob []byte `json:"blob"`
			} `json:"result"`
		}
		if err := decoder.Decode(&message); err != nil {
			return err
		}
		whole = bytes.Equal(message.Result.Blob, digest.Sum(nil))
		if _, err := io.MultiWriter(file, digest).Write(message.Result.Blob); err != nil {
			return err
		}
	}
	if !whole {
		return errors.New("etcd did not send all of it")
	}
	return nil
}
