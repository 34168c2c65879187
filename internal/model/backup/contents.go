package backup

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
)

// MaxContents bounds all of a backup but its snapshot.
const MaxContents = 64 << 20

// Authorities are a cluster's certificate authorities and its key for ServiceAccounts, by their paths below /etc/kubernetes/pki.
type Authorities map[string][]byte

// Digest tells one cluster's authorities from another's.
func (a Authorities) Digest() string { return fmt.Sprintf("%x", sha256.Sum256(a["ca.crt"])) }

// Contents are all that a backup has besides its snapshot.
type Contents struct {
	// Manifest repeats the backup's, where nobody without the key can change it. It lacks the checksum of the contents themselves.
	Manifest Manifest         `json:"manifest"`
	File     cluster.Spec     `json:"file"`
	Resolved cluster.Resolved `json:"resolved"`

	Authorities Authorities `json:"-"`
	// Secrets are those of the organization that the file names.
	Secrets map[string][]byte `json:"-"`
}

const recordFile, authoritiesFolder, secretsFolder = "backup.json", "pki/", "secrets/"

// Tar returns the contents as an archive. Its cluster.yaml is for people.
func (c Contents) Tar() ([]byte, error) {
	record, recordErr := json.Marshal(c)
	file, err := document.YAML(c.File)
	if err := errors.Join(recordErr, err); err != nil {
		return nil, err
	}
	files := map[string][]byte{recordFile: record, "cluster.yaml": file}
	for folder, part := range map[string]map[string][]byte{authoritiesFolder: c.Authorities, secretsFolder: c.Secrets} {
		for name, content := range part {
			files[folder+name] = content
		}
	}
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(files[name])), ModTime: c.Manifest.CreatedAt})
		if err == nil {
			_, err = archive.Write(files[name])
		}
		if err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil || out.Len() > MaxContents {
		return nil, errors.Join(err, fmt.Errorf("the cluster's file and secrets come to more than %d MiB", MaxContents>>20))
	}
	return out.Bytes(), nil
}

// ParseContents reads what Tar wrote.
func ParseContents(data []byte) (Contents, error) {
	c, left := Contents{Authorities: Authorities{}, Secrets: map[string][]byte{}}, int64(MaxContents)
	for archive := tar.NewReader(bytes.NewReader(data)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return c, nil
		} else if err != nil {
			return c, err
		}
		// A sparse file is larger than the archive that it is in.
		if left -= header.Size; left < 0 {
			return c, fmt.Errorf("it unpacks to more than %d MiB", MaxContents>>20)
		}
		content, err := io.ReadAll(archive)
		if name, found := strings.CutPrefix(header.Name, authoritiesFolder); found {
			c.Authorities[name] = content
		} else if name, found := strings.CutPrefix(header.Name, secretsFolder); found && cluster.ValidateName("", name) == nil {
			c.Secrets[name] = content
		} else if header.Name == recordFile && err == nil {
			err = json.Unmarshal(content, &c)
		}
		if err != nil {
			return c, err
		}
	}
}
