// Package download fetches release files and checks them against their published checksums.
package download

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxText = 1 << 20

// File saves url at dest. sums is the address of a bare SHA-256 digest, or of a list in the format
// of sha256sum. dest appears only once it is whole and matches.
func File(ctx context.Context, client *http.Client, url, sums, dest string, mode fs.FileMode) error {
	want, err := Checksum(ctx, client, sums, path.Base(url))
	if err != nil {
		return err
	}
	return Verified(ctx, client, url, want, dest, mode)
}

// Verified is File for a SHA-256 digest that is already known.
func Verified(ctx context.Context, client *http.Client, url, want, dest string, mode fs.FileMode) error {
	body, err := get(ctx, client, url)
	if err != nil {
		return err
	}
	defer body.Close()

	if err := os.MkdirAll(filepath.Dir(dest), 0o755); err != nil {
		return err
	}
	partial, err := os.OpenFile(dest+".partial", os.O_CREATE|os.O_TRUNC|os.O_WRONLY, mode)
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	defer partial.Close()

	digest := sha256.New()
	if _, err := io.Copy(io.MultiWriter(partial, digest), body); err != nil {
		return fmt.Errorf("download %s: %w", url, err)
	}
	if got := hex.EncodeToString(digest.Sum(nil)); got != want {
		return fmt.Errorf("download %s: its checksum is %s, but %s was published", url, got, want)
	}
	if err := partial.Sync(); err != nil {
		return err
	}
	if err := partial.Close(); err != nil {
		return err
	}
	return os.Rename(partial.Name(), dest)
}

// Checksum returns the digest that the file at url publishes for name.
func Checksum(ctx context.Context, client *http.Client, url, name string) (string, error) {
	text, err := Text(ctx, client, url)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) == 0 || len(fields[0]) != 2*sha256.Size {
			continue
		}
		if len(fields) == 1 || path.Base(strings.TrimPrefix(fields[1], "*")) == name {
			return strings.ToLower(fields[0]), nil
		}
	}
	return "", fmt.Errorf("%s has no checksum for %s", url, name)
}

// Text returns a small text file, without its byte-order mark. If the server has no such file, the error is fs.ErrNotExist.
func Text(ctx context.Context, client *http.Client, url string) (string, error) {
	body, err := get(ctx, client, url)
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(body, maxText), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return "", fmt.Errorf("download %s: %w", url, err)
	}
	return string(text), nil
}

// A statusError is an answer other than the file.
type statusError struct{ *http.Response }

func (e statusError) Error() string { return e.Status }

func (e statusError) Is(target error) bool {
	return target == fs.ErrNotExist && e.StatusCode == http.StatusNotFound
}

func get(ctx context.Context, client *http.Client, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("download %s: %w", url, statusError{response})
	}
	return response.Body, nil
}
