package backups

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"

	"filippo.io/age"

	"github.com/slipway/slipway/internal/model/backup"
)

// Write stores a backup, reads it back, and only then gives it its manifest. It fills in the manifest's checksums.
func (s Store) Write(ctx context.Context, snapshot io.Reader, c backup.Contents) error {
	m := &c.Manifest
	var err error
	if m.Snapshot, err = s.put(ctx, m.ID, backup.SnapshotFile, snapshot); err != nil {
		return err
	}
	contents, err := c.Tar()
	if err != nil {
		return err
	}
	if m.Contents, err = s.put(ctx, m.ID, backup.ContentsFile, bytes.NewReader(contents)); err != nil {
		return err
	}
	if _, err := s.Verify(ctx, *m); err != nil {
		return fmt.Errorf("what was written did not read back: %v", err) //nolint:errorlint // another attempt may do better
	}
	manifest, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return s.Bucket.Put(ctx, s.path(m.ID, backup.ManifestFile), bytes.NewReader(manifest), int64(len(manifest)))
}

// put encrypts a file as it streams.
func (s Store) put(ctx context.Context, id, name string, plain io.Reader) (backup.Checksum, error) {
	encrypted, err := age.EncryptReader(plain, s.Keys[0].Recipient())
	if err != nil {
		return backup.Checksum{}, err
	}
	sum := newSummer()
	err = s.Bucket.Put(ctx, s.path(id, name), io.TeeReader(encrypted, sum), -1)
	return sum.checksum(), err
}

// A summer works out the Checksum of what is written to it.
type summer struct {
	digest hash.Hash
	size   int64
}

func newSummer() *summer { return &summer{digest: sha256.New()} }

func (s *summer) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	return s.digest.Write(p)
}

func (s *summer) checksum() backup.Checksum {
	return backup.Checksum{Size: s.size, SHA256: hex.EncodeToString(s.digest.Sum(nil))}
}
