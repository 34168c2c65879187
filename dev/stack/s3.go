package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/programs"
)

// The stack's S3 server has one bucket and one access key, whose secret is the stack's token.
const (
	S3Bucket    = "backups"
	S3AccessKey = "slipway"
)

// S3URL returns that of a backup location in the stack's bucket.
func (s *Stack) S3URL(prefix string) string {
	return "s3://" + S3Bucket + "/" + prefix + "?endpoint=http://" + s.Address("s3")
}

// S3 returns a client of the stack's S3 server.
func (s *Stack) S3() (*minio.Client, error) {
	return minio.New(s.Address("s3"), &minio.Options{Creds: credentials.NewStaticV4(S3AccessKey, s.Token, ""), MaxRetries: 1})
}

// StartS3 starts SeaweedFS.
func (s *Stack) StartS3(ctx context.Context) error {
	if err := s.launchS3(ctx); err != nil {
		return err
	}
	return s.Start(ctx, "s3")
}

func (s *Stack) launchS3(ctx context.Context) error {
	identities := fmt.Sprintf(`{"identities": [{"name": %q, "actions": ["Admin"],
		"credentials": [{"accessKey": %[1]q, "secretKey": %q}]}]}`, S3AccessKey, s.Token)
	if err := errors.Join(s.Install(ctx, programs.SeaweedFS), s.write("s3/identities.json", identities)); err != nil {
		return err
	}
	_, err := s.Launch("s3")
	return err
}

// s3Ports are the flags for the ports that SeaweedFS has besides that of S3.
var s3Ports = []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
	"s3.port.grpc"}

// removeS3Sockets removes those that SeaweedFS names for its ports, and always makes in /tmp.
func (s *Stack) removeS3Sockets() {
	for _, port := range s3Ports {
		sockets, _ := filepath.Glob(fmt.Sprintf("/tmp/seaweedfs-*-%d.sock", s.Port("s3-"+port)))
		for _, socket := range sockets {
			_ = os.Remove(socket)
		}
	}
}

func (s *Stack) s3() component {
	command := []string{
		s.Program("seaweedfs", "weed"), "server", "-dir=" + s.Path("s3"), "-ip=127.0.0.1", "-filer", "-s3", "-s3.port.iceberg=0",
		"-s3.config=" + s.Path("s3", "identities.json"), "-s3.port=" + strconv.Itoa(s.Port("s3")),
		"-filer.localSocket=s3/filer.sock", "-s3.localSocket=s3/s3.sock", "-master.telemetry=false", "-master.electionTimeout=500ms",
		"-master.volumeSizeLimitMB=2000", "-volume.max=64", "-volume.preStopSeconds=0",
	}
	for _, port := range s3Ports {
		command = append(command, fmt.Sprintf("-%s=%d", port, s.Port("s3-"+port)))
	}
	return component{command: command, stop: syscall.SIGKILL, ready: func(ctx context.Context) error {
		client, err := s.S3()
		if err != nil {
			return err
		}
		// This fails once the bucket is there.
		_ = client.MakeBucket(ctx, S3Bucket, minio.MakeBucketOptions{})
		_, err = client.PutObject(ctx, S3Bucket, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
		return err
	}}
}

// LocalLocation returns the file of the backup location local, which an operator can set in any organization.
func (s *Stack) LocalLocation() string {
	if !programs.HasS3() {
		return fmt.Sprintf("{name: local, url: %q}", "file://"+s.Path("backups"))
	}
	return fmt.Sprintf("{name: local, url: %q, accessKeyID: %s, secretAccessKey: {secretRef: shared/local-s3}}", s.S3URL("local"),
		S3AccessKey)
}

// UpWithBackups is Up, and gives the default organization the backup location local.
func (s *Stack) UpWithBackups(ctx context.Context, hosts bool) error {
	if !programs.HasS3() {
		s.say("Backups go to a folder, since this machine has neither SeaweedFS nor a conda client to install it with")
	} else if err := s.launchS3(ctx); err != nil {
		return err
	}
	if err := s.Up(ctx, hosts); err != nil {
		return err
	}
	if programs.HasS3() {
		if err := errors.Join(s.Start(ctx, "s3"), s.slipway(ctx, s.Token, "secret", "set", "local-s3", "--shared")); err != nil {
			return err
		}
	}
	return s.slipway(ctx, s.LocalLocation(), "backup-location", "set", "--org=default", "-f", "-")
}

// slipway runs the CLI as the operator.
func (s *Stack) slipway(ctx context.Context, input string, args ...string) error {
	cmd := exec.CommandContext(ctx, s.own("slipway"), args...)
	cmd.Env, cmd.Stdin = append(os.Environ(), s.Environment()...), strings.NewReader(input)
	_, err := process.Output(cmd)
	return err
}
