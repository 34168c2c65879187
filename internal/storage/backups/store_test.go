package backups_test

import (
	"bytes"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"filippo.io/age"
	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/storage/backups"
)

var fixture = stacktest.With("backups", (*stack.Stack).StartS3)

func TestMain(m *testing.M) { fixture.Main(m) }

func open(t *testing.T, l resource.BackupLocation) backups.Store {
	t.Helper()
	l.AccessKeyID = stack.S3AccessKey
	bucket, err := backups.OpenBucket(l, fixture.Stack(t).Token+"\n", dialguard.Anywhere)
	require.NoError(t, err)
	return backups.Store{Bucket: bucket, Keys: newKeys(t), Location: "main", Organization: strings.ToLower(rand.Text()), Cluster: "a"}
}

func newKeys(t *testing.T) backups.Keys {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	return backups.Keys{key}
}

func inEachKind(t *testing.T, test func(*testing.T, backups.Store)) {
	t.Helper()
	t.Run("s3", func(t *testing.T) { test(t, open(t, resource.BackupLocation{URL: fixture.Stack(t).S3URL("a/prefix")})) })
	t.Run("folder", func(t *testing.T) { test(t, open(t, resource.BackupLocation{URL: "file://" + t.TempDir()})) })
}

// behind returns a store whose requests go over TLS, and reach the real server only if intercept does not answer them.
func behind(t *testing.T, intercept func(http.ResponseWriter, *http.Request) bool) backups.Store {
	t.Helper()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: fixture.Stack(t).Address("s3")})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Set("X-Forwarded-Host", r.Host); !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return open(t, resource.BackupLocation{URL: "s3://" + stack.S3Bucket + "?region=us-east-1&endpoint=" + server.URL, CA: string(ca)})
}

func contents(operation string) backup.Contents {
	now := time.Now().UTC()
	return backup.Contents{
		Manifest:    backup.Manifest{Format: backup.Format, ID: backup.NewID(now, operation), CreatedAt: now},
		Authorities: backup.Authorities{"ca.key": []byte("a private key")},
	}
}

func write(t *testing.T, s backups.Store, operation string, snapshot []byte) backup.Manifest {
	t.Helper()
	c := contents(operation)
	require.NoError(t, s.Write(t.Context(), bytes.NewReader(snapshot), c))
	m, err := s.Manifest(t.Context(), c.Manifest.ID)
	require.NoError(t, err)
	return m
}

func read(t *testing.T, s backups.Store, id, name string) []byte {
	t.Helper()
	file, err := s.Bucket.Get(t.Context(), path.Join(s.Organization, s.Cluster, id, name))
	require.NoError(t, err)
	defer file.Close()
	data, err := io.ReadAll(file)
	require.NoError(t, err)
	return data
}

func TestABackupComesBackWhole(t *testing.T) {
	inEachKind(t, func(t *testing.T, s backups.Store) {
		t.Helper()
		require.NoError(t, backups.Try(t.Context(), s.Bucket, s.Organization))
		snapshot := bytes.Repeat([]byte("etcd's data "), 3<<20)
		m, newer := write(t, s, "first", snapshot), write(t, s, "second", nil)
		listed, err := s.List(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []backup.Listed{{Manifest: newer, Location: "main"}, {Manifest: m, Location: "main"}}, listed)

		s.Keys = append(newKeys(t), s.Keys...)
		c, err := s.Verify(t.Context(), m)
		require.NoError(t, err, "an older key still opens it")
		assert.Equal(t, "a private key", string(c.Authorities["ca.key"]))
		assert.NotContains(t, string(read(t, s, m.ID, backup.ContentsFile)), "a private key")
		key, err := s.SnapshotKey(t.Context(), m.ID)
		require.NoError(t, err)
		plain, err := age.Decrypt(bytes.NewReader(read(t, s, m.ID, backup.SnapshotFile)), age.NewInjectedFileKeyIdentity(key))
		require.NoError(t, err)
		opened, err := io.ReadAll(plain)
		assert.True(t, bytes.Equal(snapshot, opened), err)
		_, err = age.Decrypt(bytes.NewReader(read(t, s, m.ID, backup.ContentsFile)), age.NewInjectedFileKeyIdentity(key))
		assert.Error(t, err, "a host's key opens only the snapshot")

		require.NoError(t, errors.Join(s.Remove(t.Context(), m.ID), s.Remove(t.Context(), newer.ID), s.Remove(t.Context(), m.ID)))
		left, err := s.Bucket.List(t.Context(), s.Organization)
		assert.Empty(t, left, err)
	})
}

func TestDamageIsNamed(t *testing.T) {
	inEachKind(t, func(t *testing.T, s backups.Store) {
		t.Helper()
		other := write(t, s, "other", []byte("another snapshot"))
		flip := func(data []byte) []byte { return append(data[:len(data)-1], ^data[len(data)-1]) }
		for _, harm := range []struct {
			file, want string
			do         func([]byte) []byte
		}{
			{backup.SnapshotFile, "does not match its checksum", flip},
			{backup.SnapshotFile, "is cut short", func(data []byte) []byte { return data[:len(data)/2] }},
			{backup.SnapshotFile, "is damaged", func(data []byte) []byte { return append(data, 0) }},
			{backup.ContentsFile, "is damaged", flip},
			{backup.ManifestFile, "cannot be read", flip},
			{backup.ManifestFile, "is that of the backup " + other.ID,
				func([]byte) []byte { return read(t, s, other.ID, backup.ManifestFile) }},
			{backup.ManifestFile, "has been changed",
				func(data []byte) []byte { return bytes.Replace(data, []byte(`""`), []byte(`"x"`), 1) }},
		} {
			id := write(t, s, harm.file+harm.want, []byte("a snapshot")).ID
			data := harm.do(read(t, s, id, harm.file))
			require.NoError(t, s.Bucket.Put(t.Context(), path.Join(s.Organization, "a", id, harm.file), bytes.NewReader(data),
				int64(len(data))))
			m, err := s.Manifest(t.Context(), id)
			if err == nil {
				_, err = s.Verify(t.Context(), m)
			}
			assert.ErrorContains(t, err, harm.want)
			assert.Equal(t, failure.BadBackup, failure.ReasonOf(err))
		}
		s.Keys = newKeys(t)
		_, err := s.Verify(t.Context(), other)
		assert.ErrorContains(t, err, "no key of the location main opens it")
	})
}

func TestASnapshotThatBreaksOffIsNoBackup(t *testing.T) {
	inEachKind(t, func(t *testing.T, s backups.Store) {
		t.Helper()
		for _, size := range []int64{10, 30 << 20} {
			torn := io.MultiReader(io.LimitReader(rand.Reader, size), iotest.ErrReader(errors.New("etcd went away")))
			require.ErrorContains(t, s.Write(t.Context(), torn, contents("torn")), "etcd went away")
		}
		listed, err := s.List(t.Context())
		assert.Empty(t, listed, err)
	})
}

func TestUnfinishedUploadsAreClearedAway(t *testing.T) {
	ctx, s := t.Context(), open(t, resource.BackupLocation{URL: fixture.Stack(t).S3URL("")})
	client, err := fixture.Stack(t).S3()
	require.NoError(t, err)
	good, begun, halfway := write(t, s, "good", nil).ID, contents("begun").Manifest.ID, contents("halfway").Manifest.ID
	folder := path.Join(s.Organization, "a")
	_, err = minio.Core{Client: client}.NewMultipartUpload(ctx, stack.S3Bucket, path.Join(folder, begun, backup.SnapshotFile),
		minio.PutObjectOptions{})
	require.NoError(t, err)
	for _, name := range []string{path.Join(halfway, backup.SnapshotFile), "notes/mine.txt"} {
		require.NoError(t, s.Bucket.Put(ctx, path.Join(folder, name), strings.NewReader("x"), 1))
	}
	unfinished, err := s.Unfinished(ctx)
	require.ElementsMatch(t, []string{begun, halfway}, unfinished, err)
	for _, id := range append(unfinished, good) {
		require.NoError(t, s.RemoveIfUnfinished(ctx, id))
	}
	unfinished, err = s.Unfinished(ctx)
	assert.Empty(t, unfinished, err)
	left, err := s.Bucket.List(ctx, folder)
	assert.Len(t, left, 4, "the good backup, and the file that is not Slipway's: %v", err)
}

func TestATrialSaysWhatFailed(t *testing.T) {
	for want, denied := range map[string]func(*http.Request) bool{
		"could not write":  func(r *http.Request) bool { return r.Method == http.MethodPut },
		"could not read":   func(r *http.Request) bool { return r.Method == http.MethodGet && !r.URL.Query().Has("prefix") },
		"could not list":   func(r *http.Request) bool { return r.URL.Query().Has("prefix") },
		"could not delete": func(r *http.Request) bool { return r.Method == http.MethodDelete },
	} {
		s := behind(t, func(w http.ResponseWriter, r *http.Request) bool {
			if denied(r) {
				http.Error(w, "<Error><Code>AccessDenied</Code><Message>Access Denied.</Message></Error>", http.StatusForbidden)
			}
			return denied(r)
		})
		err := backups.Try(t.Context(), s.Bucket, s.Organization)
		require.ErrorContains(t, err, want)
		assert.Regexp(t, `^could not [^\n]*: AccessDenied: Access Denied$`, err.Error())
	}
	s := behind(t, func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "the page of another service", http.StatusTeapot)
		return true
	})
	assert.NotContains(t, backups.Try(t.Context(), s.Bucket, "a").Error(), "another service")
}

func TestABackupThatDoesNotReadBackDoesNotCount(t *testing.T) {
	s := behind(t, func(w http.ResponseWriter, r *http.Request) bool {
		spoiled := r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, backup.SnapshotFile)
		if spoiled {
			http.ServeContent(w, r, "", time.Now(), strings.NewReader("other bytes"))
		}
		return spoiled
	})
	require.ErrorContains(t, s.Write(t.Context(), strings.NewReader("a snapshot"), contents("run")), "did not read back")
	listed, err := s.List(t.Context())
	assert.Empty(t, listed, err)
}

func FuzzParseKeys(f *testing.F) {
	key, err := backups.NewKey()
	require.NoError(f, err)
	saved, err := backups.ParseKeys("\ufeff" + strings.ReplaceAll(key+"\n", "\n", "\r\n"))
	require.NoError(f, err)
	require.Equal(f, key, saved.String())
	f.Add(key)
	f.Add("age1 is a public key")
	f.Fuzz(func(t *testing.T, text string) {
		if keys, err := backups.ParseKeys(text); err == nil {
			again, err := backups.ParseKeys(keys.String())
			assert.Equal(t, keys, again, err)
		}
	})
}
