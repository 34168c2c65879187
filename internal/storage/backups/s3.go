package backups

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/platform/redact"
)

// An upload has partsAtOnce parts in memory. S3 takes 10,000 parts, so the largest file is 78 GiB.
const partSize, partsAtOnce = 8 << 20, 3

type s3 struct {
	client       *minio.Client
	name, prefix string
}

func openS3(l resource.BackupLocation, address backup.Address, secret string, guard dialguard.Guard) (Bucket, error) {
	// No proxy is used, since that would dial what the guard has not seen.
	transport := &http.Transport{
		DialContext: guard.Dial, TLSHandshakeTimeout: 10 * time.Second, ResponseHeaderTimeout: 2 * time.Minute,
		IdleConnTimeout: 5 * time.Second, MaxIdleConnsPerHost: manifestsAtOnce, DisableCompression: true,
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
	}
	if l.CA != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(l.CA))
	}
	client, err := minio.New(address.Endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(l.AccessKeyID, strings.TrimSpace(secret), ""), Secure: address.Endpoint.Scheme == "https",
		Region: address.Region, Transport: transport, MaxRetries: 3,
	})
	if err != nil {
		return nil, failure.New(failure.Invalid, "the endpoint cannot be used: %v", err)
	}
	return s3{client: client, name: address.Bucket, prefix: address.Prefix}, nil
}

func (b s3) key(name string) string { return path.Join(b.prefix, name) }

func (b s3) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	// What is written is read back and compared, so hashing it for the signature as well would only cost time.
	_, err := b.client.PutObject(ctx, b.name, b.key(name), content, size, minio.PutObjectOptions{
		PartSize: partSize, NumThreads: partsAtOnce, ConcurrentStreamParts: true, DisableContentSha256: true,
	})
	return explain(err)
}

func (b s3) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	content, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.key(name), minio.GetObjectOptions{})
	return content, explain(err)
}

func (b s3) List(ctx context.Context, folder string) (map[string]int64, error) {
	sizes, prefix := map[string]int64{}, b.key(folder)+"/"
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, explain(object.Err)
		}
		sizes[strings.TrimPrefix(object.Key, prefix)] = object.Size
	}
	return sizes, ctx.Err()
}

func (b s3) Uploads(ctx context.Context, folder string) ([]string, error) {
	var paths []string
	var err error
	prefix := b.key(folder) + "/"
	for upload := range b.client.ListIncompleteUploads(ctx, b.name, prefix, true) {
		if name, below := strings.CutPrefix(upload.Key, prefix); below {
			paths = append(paths, name)
		}
		err = errors.Join(err, explain(upload.Err))
	}
	return paths, err
}

func (b s3) Remove(ctx context.Context, name string) error {
	if err := b.client.RemoveObject(ctx, b.name, b.key(name), minio.RemoveObjectOptions{}); err != nil {
		return explain(err)
	}
	if path.Base(name) != backup.SnapshotFile && path.Base(name) != backup.ContentsFile {
		return nil
	}
	return explain(b.client.RemoveIncompleteUpload(ctx, b.name, b.key(name)))
}

// explain makes a failure of a refusal. It quotes only S3's own errors, and nothing of a server that is not S3.
func explain(err error) error {
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	switch {
	case !answered:
		return err
	case answer.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	}
	message := "the server answered " + http.StatusText(answer.StatusCode) + ", and not as S3 does"
	if !strings.Contains(answer.Code, " ") {
		message = fmt.Sprintf("%.60s: %.200s", answer.Code, strings.TrimSuffix(redact.Text(answer.Message), "."))
	}
	if code := answer.StatusCode; code >= http.StatusInternalServerError || code == http.StatusTooManyRequests ||
		answer.Code == "RequestTimeout" {
		return errors.New(message)
	}
	return failure.New(failure.Rejected, "%s", message)
}
